package dev.ratelimit.bench;

import dev.ratelimit.CallOptions;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.redis.RedisSettings;
import dev.ratelimit.internal.redis.RedisStore;
import dev.ratelimit.support.RedisServer;
import dev.ratelimit.webclient.RateLimitFilter;
import java.time.Duration;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.http.MediaType;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.netty.DisposableServer;
import reactor.netty.tcp.TcpClient;
import reactor.netty.tcp.TcpServer;

/** Decisions per second, added latency and round trips against one local Redis. */
final class RedisLoad {

    private RedisLoad() {}

    static void run() {
        near();
        distant();
        tenants();
    }

    private static void near() {
        try (RedisServer server = new RedisServer()) {
            SystemTicker ticker = new SystemTicker();
            RedisStore store =
                    new RedisStore(server.connect(), new RedisSettings("bench", "", 5, 15, 1), ticker, Math::random);
            store.start();
            IntFunction<Mono<?>> send = sender(ticker, store);
            Flux.range(0, 30_000).flatMap(i -> send.apply(i % 32), 32).blockLast();
            long[] nanos = IntStream.range(0, 5000)
                    .mapToLong(i -> {
                        long start = System.nanoTime();
                        send.apply(0).block();
                        return System.nanoTime() - start;
                    })
                    .sorted()
                    .toArray();
            System.out.printf(
                    "one call at a time: median %.2f ms, p99 %.2f ms%n", nanos[2500] / 1e6, nanos[4950] / 1e6);
            int calls = 30_000;
            server.send("CONFIG RESETSTAT");
            long trips = store.trips();
            long start = System.nanoTime();
            Flux.range(0, calls).flatMap(i -> send.apply(i % 32), 64).blockLast();
            System.out.printf(
                    "32 scopes: %,.0f decisions a second, %.2f round trips each, degraded: %s%n",
                    calls * 1e9 / (System.nanoTime() - start),
                    (store.trips() - trips) / (double) calls,
                    store.degraded());
            server.send("INFO commandstats")
                    .lines()
                    .filter(line -> line.contains("evalsha"))
                    .forEach(System.out::println);
        }
    }

    /** One scope, with every reply of Redis held back for 20 ms. */
    private static void distant() {
        try (RedisServer server = new RedisServer()) {
            DisposableServer relay = TcpServer.create()
                    .host("127.0.0.1")
                    .handle((in, out) -> TcpClient.create()
                            .host("127.0.0.1")
                            .port(server.port)
                            .connect()
                            .flatMap(redis -> Mono.when(
                                    redis.outbound().sendByteArray(in.receive().asByteArray()),
                                    out.sendByteArray(redis.inbound()
                                            .receive()
                                            .asByteArray()
                                            .delaySequence(Duration.ofMillis(20))))))
                    .bindNow();
            SystemTicker ticker = new SystemTicker();
            RedisStore store = new RedisStore(
                    RedisServer.started(new LettuceConnectionFactory("127.0.0.1", relay.port())),
                    new RedisSettings("bench", "", 5, 15, 1),
                    ticker,
                    Math::random);
            store.start();
            IntFunction<Mono<?>> send = sender(ticker, store);
            send.apply(0).block();
            int calls = 20_000;
            long start = System.nanoTime();
            Flux.range(0, calls).flatMap(i -> send.apply(0), 256).blockLast();
            System.out.printf(
                    "one scope, 20 ms away: %,.0f decisions a second, degraded: %s%n",
                    calls * 1e9 / (System.nanoTime() - start), store.degraded());
        }
    }

    /** The round trips that a tenant's caps add, for calls that follow each other and for calls that come alone. */
    private static void tenants() {
        try (RedisServer server = new RedisServer()) {
            SystemTicker ticker = new SystemTicker();
            RedisStore store =
                    new RedisStore(server.connect(), new RedisSettings("bench", "", 5, 15, 1), ticker, Math::random);
            store.start();
            for (String caps : new String[] {"mode=enforce", "per-tenant.tokens=900000000 per-tenant.period=month"}) {
                IntFunction<Mono<?>> send = sender(ticker, store, caps.split(" "));
                for (int calls : new int[] {3000, 20}) {
                    Duration apart = Duration.ofMillis(calls > 20 ? 0 : 300);
                    long trips = store.trips();
                    IntStream.range(0, calls)
                            .forEach(i -> send.apply(0).then(Mono.delay(apart)).block());
                    System.out.printf(
                            "%s, %d ms apart: %.2f round trips a call%n",
                            caps, apart.toMillis(), (store.trips() - trips) / (double) calls);
                }
            }
        }
    }

    private static IntFunction<Mono<?>> sender(SystemTicker ticker, RedisStore store, String... settings) {
        WebClient client = WebClient.builder()
                .clientConnector(Wire.of(0).connector())
                .filter(new RateLimitFilter(new Limiter(ticker, store, Math::random, settings).engine))
                .build();
        byte[] body = Wire.request(1024);
        return key -> client.post()
                .uri(Wire.URL)
                .header("Authorization", "Bearer k" + key)
                .header(CallOptions.PREFIX + "Tenant", "tenant " + key)
                .contentType(MediaType.APPLICATION_JSON)
                .bodyValue(body)
                .retrieve()
                .toBodilessEntity();
    }
}
