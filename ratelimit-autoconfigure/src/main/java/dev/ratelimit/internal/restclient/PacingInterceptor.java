package dev.ratelimit.internal.restclient;

import dev.ratelimit.internal.call.Call;
import dev.ratelimit.internal.call.CallRequest;
import dev.ratelimit.internal.call.Endpoint;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.Reroute;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.spring.ClientPools;
import dev.ratelimit.internal.spring.Fields;
import dev.ratelimit.internal.spring.SecretHeaders;
import dev.ratelimit.internal.spring.SpringHeaders;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpRequest;
import org.springframework.http.client.ClientHttpRequestExecution;
import org.springframework.http.client.ClientHttpRequestFactory;
import org.springframework.http.client.ClientHttpRequestInterceptor;
import org.springframework.http.client.ClientHttpResponse;

/** Takes a {@code RestClient}'s request into the attempt loop, as an interceptor or for {@link RoutingRequestFactory}. */
public abstract class PacingInterceptor implements ClientHttpRequestInterceptor {

    private static final String LIMITED = PacingInterceptor.class.getName();

    private static final String FACTORY = "requestFactory";

    private final Engine engine;

    protected PacingInterceptor(Engine engine) {
        this.engine = engine;
    }

    @Nullable
    Endpoint endpoint(URI uri) {
        return engine.find(uri, HeaderView.NONE);
    }

    boolean observes(Endpoint endpoint) {
        return engine.observes(endpoint);
    }

    @Override
    public ClientHttpResponse intercept(HttpRequest request, byte[] body, ClientHttpRequestExecution execution)
            throws IOException {
        // A client that was given the interceptor twice goes through the loop once.
        Endpoint endpoint = request.getAttributes().containsKey(LIMITED)
                ? null
                : engine.find(request.getURI(), new SpringHeaders(request.getHeaders()));
        Object factory = endpoint == null ? null : factoryOf(execution);
        if (endpoint == null || ClientPools.isMock(factory)) {
            SpringHeaders.removeControl(request.getHeaders());
            return execution.execute(request, body);
        }
        request.getAttributes().put(LIMITED, true);
        try {
            return call(
                            endpoint,
                            request,
                            ByteBuffer.wrap(body),
                            true,
                            true,
                            factory,
                            (sent, reroute, _) -> reroute == null
                                    ? execution.execute(sent, body)
                                    : elsewhere(execution, sent, reroute))
                    .run();
        } finally {
            request.getAttributes().remove(LIMITED);
        }
    }

    /** Spring does not tell an interceptor its client's request factory. The end of the chain holds it. */
    private static @Nullable Object factoryOf(ClientHttpRequestExecution execution) {
        return Fields.read(Fields.last(execution, ClientHttpRequestExecution.class), FACTORY);
    }

    /** The chain is this request's own, so its factory can be changed for one attempt. */
    private static ClientHttpResponse elsewhere(
            ClientHttpRequestExecution execution, HttpRequest request, Reroute reroute) throws IOException {
        Object end = Fields.last(execution, ClientHttpRequestExecution.class);
        Object factory = Fields.read(end, FACTORY);
        if (factory instanceof ClientHttpRequestFactory plain) {
            Fields.write(end, FACTORY, SecretHeaders.keptBy(plain, reroute));
        }
        try {
            return execution.execute(request, reroute.body());
        } finally {
            Fields.write(end, FACTORY, factory);
        }
    }

    RestClientCall call(
            Endpoint endpoint,
            HttpRequest request,
            ByteBuffer body,
            boolean whole,
            boolean replayable,
            @Nullable Object factory,
            RestClientCall.Sender sender) {
        Call call = engine.call(
                endpoint,
                new CallRequest(
                        request.getMethod().name(),
                        request.getURI(),
                        new SpringHeaders(request.getHeaders()),
                        body,
                        whole,
                        () -> replayable,
                        null,
                        true,
                        ClientPools.of(factory, request.getURI())));
        return new RestClientCall(call, request, sender, engine.ticker().clock());
    }
}
