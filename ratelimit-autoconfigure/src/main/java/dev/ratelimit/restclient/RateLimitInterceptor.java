package dev.ratelimit.restclient;

import dev.ratelimit.call.Call;
import dev.ratelimit.call.CallRequest;
import dev.ratelimit.call.Endpoint;
import dev.ratelimit.call.Engine;
import dev.ratelimit.provider.HeaderView;
import dev.ratelimit.spring.ClientPools;
import dev.ratelimit.spring.Fields;
import dev.ratelimit.spring.SpringHeaders;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpRequest;
import org.springframework.http.client.ClientHttpRequestExecution;
import org.springframework.http.client.ClientHttpRequestInterceptor;
import org.springframework.http.client.ClientHttpResponse;

/** Paces and retries a {@code RestClient}'s calls. Boot's builder has it; add this bean first to one built by hand. */
public final class RateLimitInterceptor implements ClientHttpRequestInterceptor {

    private static final String LIMITED = RateLimitInterceptor.class.getName();

    private final Engine engine;

    public RateLimitInterceptor(Engine engine) {
        this.engine = engine;
    }

    boolean covers(URI uri) {
        return engine.find(uri, HeaderView.NONE) != null;
    }

    @Override
    public ClientHttpResponse intercept(HttpRequest request, byte[] body, ClientHttpRequestExecution execution)
            throws IOException {
        return intercept(request, body, execution, () -> factoryOf(execution));
    }

    /** Spring does not tell an interceptor its client's request factory. The end of the chain holds it. */
    private static @Nullable Object factoryOf(ClientHttpRequestExecution execution) {
        return Fields.read(Fields.last(execution, ClientHttpRequestExecution.class), "requestFactory");
    }

    ClientHttpResponse intercept(
            HttpRequest request, byte[] body, ClientHttpRequestExecution execution, Supplier<@Nullable Object> factory)
            throws IOException {
        // A client that was given the interceptor twice goes through the loop once.
        Endpoint endpoint = request.getAttributes().containsKey(LIMITED)
                ? null
                : engine.find(request.getURI(), new SpringHeaders(request.getHeaders()));
        Object sender = endpoint == null ? null : factory.get();
        if (endpoint == null || ClientPools.isMock(sender)) {
            SpringHeaders.removeControl(request.getHeaders());
            return execution.execute(request, body);
        }
        Call call = engine.call(
                endpoint,
                new CallRequest(
                        request.getMethod().name(),
                        request.getURI(),
                        new SpringHeaders(request.getHeaders()),
                        ByteBuffer.wrap(body),
                        () -> true,
                        null,
                        true,
                        ClientPools.of(sender, request.getURI())));
        request.getAttributes().put(LIMITED, true);
        try {
            return new RestClientCall(
                            call, request, body, execution, engine.ticker().clock())
                    .run();
        } finally {
            request.getAttributes().remove(LIMITED);
        }
    }
}
