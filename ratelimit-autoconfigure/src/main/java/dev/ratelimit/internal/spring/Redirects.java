package dev.ratelimit.internal.spring;

import dev.ratelimit.CallOptions;
import java.util.Deque;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;

/** Spring's clients follow redirects out of an interceptor's sight. This finds out whether one has turned a POST into a GET. */
public final class Redirects {

    /** Apache's response says nothing of its request, so the starter's retry strategy notes that under this name. */
    public static final String AFTER_POST = CallOptions.PREFIX + "After-Post";

    /** Wrappers around the client's own response. */
    private static final int MOST_WRAPPERS = 4;

    private Redirects() {}

    /** Whether this error answers the GET that followed a POST, which has then been carried out. */
    public static boolean answersLaterGet(
            HttpMethod sent, @Nullable Object request, Object response, HttpHeaders headers) {
        if (!sent.equals(HttpMethod.POST)) {
            return false;
        }
        Object inner = response;
        for (int i = 0; inner != null && i < MOST_WRAPPERS; i++) {
            if ("GET".equals(method(inner))) {
                return true;
            }
            inner = Fields.read(inner, "response");
        }
        // Under WebClient, only Jetty's request knows what came after it.
        if (Fields.read(Fields.read(Fields.read(request, "jettyRequest"), "conversation"), "exchanges")
                instanceof Deque<?> all) {
            return "GET".equals(Fields.read(Fields.read(all.peekLast(), "request"), "method"));
        }
        return headers.containsHeader(AFTER_POST);
    }

    private static @Nullable String method(Object response) {
        if (response instanceof java.net.http.HttpResponse<?> jdk) {
            return jdk.request().method();
        }
        String type = response.getClass().getName();
        if (type.startsWith("reactor.netty.")) {
            return ((reactor.netty.http.HttpInfos) response).method().name();
        }
        // Jetty's request, and the JDK's HttpURLConnection.
        Object request = Fields.read(response, type.startsWith("org.eclipse.jetty.") ? "request" : "connection");
        return request instanceof java.net.HttpURLConnection plain
                ? plain.getRequestMethod()
                : Fields.read(request, "method") instanceof String method ? method : null;
    }
}
