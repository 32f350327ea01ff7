package dev.ratelimit.webclient;

import dev.ratelimit.internal.call.Endpoint;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.spring.ClientPools;
import dev.ratelimit.internal.spring.Fields;
import dev.ratelimit.internal.spring.SpringHeaders;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.http.codec.HttpMessageWriter;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFilterFunction;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import org.springframework.web.reactive.function.client.ExchangeFunctions;
import org.springframework.web.reactive.function.client.ExchangeStrategies;
import reactor.core.publisher.Mono;

/** Paces and retries a {@code WebClient}'s calls. Boot's builder has it; add this bean first to one built by hand. */
public final class RateLimitFilter implements ExchangeFilterFunction {

    /** A request attribute, for a library that repeats a call after a timeout or a broken connection by itself. */
    public static final String RETRIES_BY_ITSELF = RateLimitFilter.class.getName() + ".retries";

    private static final String OBSERVING_FILTER =
            "org.springframework.web.reactive.function.client.DefaultWebClient$ObservationFilterFunction";

    private final Engine engine;

    public RateLimitFilter(Engine engine) {
        this.engine = engine;
    }

    @Override
    public Mono<ClientResponse> filter(ClientRequest request, ExchangeFunction next) {
        // A client that was given the filter twice goes through the loop once.
        Endpoint endpoint = request.attributes().containsKey(RequestBytes.LIMITED)
                ? null
                : engine.find(request.url(), new SpringHeaders(request.headers()));
        if (endpoint == null) {
            return next.exchange(
                    SpringHeaders.hasControl(request.headers())
                            ? ClientRequest.from(request)
                                    .headers(SpringHeaders::removeControl)
                                    .build()
                            : request);
        }
        // Spring hands a filter neither the client's codecs nor its connector. The end of the chain holds both.
        Object end = Fields.last(next, ExchangeFunction.class);
        return WebClientCall.of(
                engine,
                endpoint,
                request,
                writers(end),
                ClientPools.of(Fields.read(end, "connector"), request.url()),
                next,
                isDirect(next, end));
    }

    /** Whether no filter that could change the request comes next. Spring puts one of its own last, which only observes. */
    private static boolean isDirect(ExchangeFunction next, Object end) {
        Object filter = Fields.read(next, ExchangeFilterFunction.class);
        return end.equals(next)
                || (filter != null
                        && filter.getClass().getName().equals(OBSERVING_FILTER)
                        && end.equals(Fields.read(next, ExchangeFunction.class)));
    }

    private static @Nullable List<HttpMessageWriter<?>> writers(Object end) {
        boolean springs = end.getClass().getName().startsWith(ExchangeFunctions.class.getName());
        return springs && Fields.read(end, "strategies") instanceof ExchangeStrategies codecs
                ? codecs.messageWriters()
                : null;
    }

    /** Whether the codecs of this version of Spring's client can be found. */
    public static boolean findsCodecs() {
        ExchangeFunction chain = ExchangeFunctions.create(
                        (method, uri, write) -> Mono.empty(),
                        ExchangeStrategies.empty().build())
                .filter((request, next) -> next.exchange(request));
        return writers(Fields.last(chain, ExchangeFunction.class)) != null;
    }
}
