package dev.ratelimit.bench;

import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Quota;
import dev.ratelimit.webclient.RateLimitFilter;
import java.time.Duration;
import java.util.stream.DoubleStream;
import org.springframework.http.MediaType;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.netty.DisposableServer;
import reactor.netty.http.server.HttpServer;

/** Calls that are answered at once under a huge stated limit, over sockets. Each round's starter starts cold. */
final class InstantCalls {

    private static final int CALLS = 30_000;
    private static final int ROUNDS = 5;

    private InstantCalls() {}

    static void run() {
        Wire wire = Wire.of(0);
        DisposableServer server = HttpServer.create()
                .host("127.0.0.1")
                .handle((request, response) -> {
                    wire.headers().forEach(response::header);
                    return request.receive()
                            .then()
                            .then(response.sendByteArray(Mono.just(wire.body())).then());
                })
                .bindNow();
        compare("a bare Netty server", "http://127.0.0.1:" + server.port());
        try (FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.perMinute(100_000_000, 0))
                .latency(Duration.ZERO, Duration.ZERO)) {
            compare("the test kit's provider", provider.baseUrl());
        }
    }

    private static void compare(String server, String url) {
        double[] ratios = DoubleStream.generate(() -> {
                    double bare = seconds(WebClient.builder(), url);
                    Limiter limiter = new Limiter(
                            new SystemTicker(),
                            BudgetStore.MEMORY,
                            Math::random,
                            "providers.p.type=openai",
                            "providers.p.base-url=" + url);
                    double ours = seconds(WebClient.builder().filter(new RateLimitFilter(limiter.engine)), url);
                    System.out.printf("bare %.2f s, starter %.2f s%n", bare, ours);
                    return ours / bare;
                })
                .skip(2)
                .limit(ROUNDS)
                .sorted()
                .toArray();
        System.out.printf(
                "%s: starter over bare, median %.2f (%.2f to %.2f)%n",
                server, ratios[ROUNDS / 2], ratios[0], ratios[ROUNDS - 1]);
    }

    private static double seconds(WebClient.Builder builder, String url) {
        WebClient client = builder.build();
        byte[] body = Wire.request(1024);
        long start = System.nanoTime();
        Flux.range(0, CALLS)
                .flatMap(
                        i -> client.post()
                                .uri(url + "/v1/chat/completions")
                                .header("Authorization", "Bearer k")
                                .contentType(MediaType.APPLICATION_JSON)
                                .bodyValue(body)
                                .retrieve()
                                .bodyToMono(String.class),
                        64)
                .blockLast();
        return (System.nanoTime() - start) / 1e9;
    }
}
