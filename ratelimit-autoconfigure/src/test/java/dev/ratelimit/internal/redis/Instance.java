package dev.ratelimit.internal.redis;

import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.Refusal;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.support.Client;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.webclient.RateLimitFilter;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.util.context.Context;

/** One instance of an application, with its own clock, on a given store. */
final class Instance implements AutoCloseable {

    final SystemTicker ticker = new SystemTicker();
    final RedisStore store;
    final Limiter limiter;
    private final WebClient client;
    private final String url;

    /** On memory if there is no connection factory. */
    Instance(LettuceConnectionFactory redis, RedisSettings sharing, FakeProvider provider, String... settings) {
        store = redis == null ? null : new RedisStore(redis, sharing, ticker, Math::random);
        if (store != null) {
            store.start();
            await().until(() -> !store.degraded());
        }
        limiter = new Limiter(
                ticker,
                store == null ? BudgetStore.MEMORY : store,
                Math::random,
                Stream.concat(Stream.of("providers.p.base-url=" + provider.baseUrl()), Stream.of(settings))
                        .toArray(String[]::new));
        client = WebClient.builder().filter(new RateLimitFilter(limiter.engine)).build();
        url = provider.baseUrl() + "/v1/chat/completions";
    }

    CompletableFuture<Integer> send(CallOptions options) {
        return client.post()
                .uri(url)
                .header("Authorization", "Bearer sk-SECRET")
                .bodyValue(Client.body("m", false))
                .exchangeToMono(response ->
                        response.releaseBody().thenReturn(response.statusCode().value()))
                .contextWrite(Context.of(CallOptions.class, options.account("team")))
                .toFuture();
    }

    List<CompletableFuture<Integer>> send(int count, CallOptions options) {
        return Stream.generate(() -> send(options)).limit(count).toList();
    }

    /** Why a call that cannot wait for long is refused; null if it is sent. */
    Refusal refusal() {
        return refusal(Duration.ofSeconds(10));
    }

    Refusal refusal(Duration deadline) {
        Throwable failure = catchThrowable(send(CallOptions.defaults().deadline(deadline))::join);
        return failure == null ? null : CallOutcome.from(failure).orElseThrow().refusal();
    }

    /** Stops as a killed process would: nothing is released and nothing renewed. */
    @Override
    public void close() {
        if (store != null) {
            store.stop();
        }
        ticker.close();
    }
}
