package dev.ratelimit.webclient;

import dev.ratelimit.spring.SpringHeaders;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.core.codec.EncodingException;
import org.springframework.http.client.reactive.ClientHttpRequest;
import org.springframework.http.codec.HttpMessageWriter;
import org.springframework.util.ReflectionUtils;
import org.springframework.web.reactive.function.BodyInserter;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import org.springframework.web.reactive.function.client.ExchangeFunctions;
import org.springframework.web.reactive.function.client.ExchangeStrategies;
import reactor.core.publisher.Mono;

/**
 * Finds the codecs of the client that a filter runs in, which Spring does not hand to filters.
 *
 * <p>The rest of the filter chain ends in the object that holds them, so they are read from there. If a chain
 * cannot be followed, a request is started and broken off as soon as it is given its writers: that opens a
 * connection, and sends nothing.
 */
final class ClientCodecs {

    private static final int LONGEST_CHAIN = 64;
    private static final ClassValue<Optional<Field>> LINK = new ClassValue<>() {
        @Override
        protected Optional<Field> computeValue(Class<?> type) {
            // The holder itself is trusted only if it is Spring's, and a fork in the chain is not guessed at.
            Class<?> wanted = type.getName().equals(ExchangeFunctions.class.getName() + "$DefaultExchangeFunction")
                    ? ExchangeStrategies.class
                    : ExchangeFunction.class;
            List<Field> links = Arrays.stream(type.getDeclaredFields())
                    .filter(field -> field.getType() == wanted)
                    .toList();
            return links.size() == 1 && links.get(0).trySetAccessible() ? Optional.of(links.get(0)) : Optional.empty();
        }
    };

    private ClientCodecs() {}

    static @Nullable ExchangeStrategies of(ExchangeFunction next) {
        Object link = next;
        for (int i = 0; i < LONGEST_CHAIN && link instanceof ExchangeFunction; i++) {
            Field field = LINK.get(link.getClass()).orElse(null);
            link = field == null ? null : ReflectionUtils.getField(field, link);
        }
        return link instanceof ExchangeStrategies strategies ? strategies : null;
    }

    /** Goes on with the client's writers, or with null if no connection could be made to get them. */
    static Mono<ClientResponse> probe(
            ClientRequest request,
            ExchangeFunction next,
            Function<@Nullable List<HttpMessageWriter<?>>, Mono<ClientResponse>> then) {
        AtomicReference<@Nullable List<HttpMessageWriter<?>>> writers = new AtomicReference<>();
        ClientRequest probe = ClientRequest.from(request)
                .attribute(RequestBytes.LIMITED, true)
                .headers(SpringHeaders::removeControl)
                .body((ClientHttpRequest message, BodyInserter.Context context) -> {
                    writers.set(context.messageWriters());
                    return Mono.error(new EncodingException(
                            "Not a request: the rate limiter is looking up this client's codecs"));
                })
                .build();
        return next.exchange(probe).onErrorResume(error -> then.apply(writers.get()));
    }
}
