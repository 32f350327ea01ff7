package dev.ratelimit.internal.spring;

import dev.ratelimit.internal.call.Reroute;
import java.net.http.HttpClient;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import org.apache.hc.core5.http.HttpRequest;
import org.apache.hc.core5.http.message.BasicHeader;
import org.springframework.http.HttpMessage;
import org.springframework.http.client.ClientHttpRequest;
import org.springframework.http.client.ClientHttpRequestFactory;
import reactor.netty.http.client.HttpClientInfos;

/**
 * Keeps Spring's clients from taking a destination's {@link Reroute#secrets secrets} along when it redirects them. Spring has
 * no setting for one request's redirects, so each client is told in its own way.
 */
public final class SecretHeaders {

    /** Bounded by the application's clients. A JDK client stops once nothing refers to it. */
    private static final Map<HttpClient, HttpClient> NEVER_FOLLOWING = Collections.synchronizedMap(new WeakHashMap<>());

    /** The fields of Spring's requests that hold another request, or what will send it. */
    private static final List<String> PARTS =
            List.of("delegate", "request", "jettyRequest", "httpRequest", "httpClient", "requestFactory");

    private SecretHeaders() {}

    public static ClientHttpRequestFactory keptBy(ClientHttpRequestFactory factory, Reroute reroute) {
        return (uri, method) -> {
            ClientHttpRequest request = factory.createRequest(uri, method);
            keep(request, reroute);
            return request;
        };
    }

    /** For the request that a factory or a connector has made, before it is sent. */
    public static void keep(HttpMessage message, Reroute reroute) {
        if (reroute.secrets().isEmpty()) {
            return;
        }
        for (String field : PARTS) {
            Object part = Fields.read(message, field);
            String type = part == null ? "" : part.getClass().getName();
            if (part instanceof HttpMessage wrapped) {
                keep(wrapped, reroute);
            } else if (part instanceof ClientHttpRequestFactory factory) {
                Fields.write(message, field, keptBy(factory, reroute));
            } else if (part instanceof HttpClient jdk) {
                Fields.write(message, field, neverFollowing(jdk));
            } else if (part != null && type.startsWith("org.eclipse.jetty.")) {
                Jetty.keep(part);
            } else if (part != null && type.startsWith("org.apache.hc.")) {
                Apache.keep(part);
            } else if (part != null && type.startsWith("reactor.netty.")) {
                Netty.keep(part, message, reroute);
            }
        }
    }

    /** The JDK's client follows the redirects of all its requests or of none. */
    public static HttpClient neverFollowing(HttpClient client) {
        if (client.followRedirects() == HttpClient.Redirect.NEVER) {
            return client;
        }
        return NEVER_FOLLOWING.computeIfAbsent(client, like -> {
            HttpClient.Builder builder = HttpClient.newBuilder()
                    .version(like.version())
                    .sslContext(like.sslContext())
                    .sslParameters(like.sslParameters());
            like.proxy().ifPresent(builder::proxy);
            like.authenticator().ifPresent(builder::authenticator);
            like.connectTimeout().ifPresent(builder::connectTimeout);
            like.executor().ifPresent(builder::executor);
            return builder.build();
        });
    }

    private static final class Jetty {
        static void keep(Object part) {
            if (part instanceof org.eclipse.jetty.client.Request request) {
                request.followRedirects(false);
            }
        }
    }

    private static final class Apache {
        /** It takes no request that has a sensitive header to another origin. Spring cannot mark one, so an idle one is added. */
        static void keep(Object part) {
            if (part instanceof HttpRequest request) {
                request.addHeader(new BasicHeader("DNT", "1", true));
            }
        }
    }

    private static final class Netty {
        /** Under WebClient it has the request written again after each redirect. */
        static void keep(Object part, HttpMessage message, Reroute reroute) {
            if (part instanceof reactor.netty.http.client.HttpClient client) {
                Fields.write(message, "httpClient", client.followRedirect(false));
            } else if (part instanceof HttpClientInfos hop
                    && hop.redirectedFrom().length > 0
                    && !reroute.isAtItsOrigin(String.valueOf(hop.resourceUrl()))) {
                reroute.secrets().forEach(message.getHeaders()::remove);
            }
        }
    }
}
