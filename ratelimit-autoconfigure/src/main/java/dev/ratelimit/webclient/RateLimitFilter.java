package dev.ratelimit.webclient;

import dev.ratelimit.call.Endpoint;
import dev.ratelimit.call.Engine;
import dev.ratelimit.spring.SpringHeaders;
import java.util.List;
import org.springframework.web.reactive.function.BodyInserters;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFilterFunction;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import org.springframework.web.reactive.function.client.ExchangeStrategies;
import reactor.core.publisher.Mono;

/** Paces and retries a {@code WebClient}'s calls. Boot's builder has it; add this bean first to one built by hand. */
public final class RateLimitFilter implements ExchangeFilterFunction {

    private final Engine engine;

    public RateLimitFilter(Engine engine) {
        this.engine = engine;
    }

    @Override
    public Mono<ClientResponse> filter(ClientRequest request, ExchangeFunction next) {
        // A client that was given the filter twice goes through the loop once.
        Endpoint endpoint = request.attributes().containsKey(RequestBytes.LIMITED)
                ? null
                : engine.endpoints().find(request.url());
        if (endpoint == null) {
            return next.exchange(
                    SpringHeaders.hasControl(request.headers())
                            ? ClientRequest.from(request)
                                    .headers(SpringHeaders::removeControl)
                                    .build()
                            : request);
        }
        ExchangeStrategies codecs = ClientCodecs.of(next);
        if (codecs != null || request.body().equals(BodyInserters.empty())) {
            return WebClientCall.of(
                    engine, endpoint, request, codecs == null ? List.of() : codecs.messageWriters(), next);
        }
        return Mono.defer(() -> ClientCodecs.probe(
                request, next, writers -> WebClientCall.of(engine, endpoint, request, writers, next)));
    }
}
