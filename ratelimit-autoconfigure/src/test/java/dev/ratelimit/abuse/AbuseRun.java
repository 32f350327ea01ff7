package dev.ratelimit.abuse;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.okhttp.RateLimitOkHttpInterceptor;
import dev.ratelimit.restclient.RateLimitInterceptor;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import dev.ratelimit.webclient.RateLimitFilter;
import io.netty.buffer.PooledByteBufAllocator;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.slf4j.LoggerFactory;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.http.client.reactive.ReactorClientHttpConnector;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.blockhound.BlockHound;
import reactor.core.publisher.Flux;
import reactor.netty.http.client.HttpClient;
import reactor.netty.resources.ConnectionPoolMetrics;
import reactor.netty.resources.ConnectionProvider;

/**
 * Seeded abuse through real sockets. The build runs it in a JVM of its own, with a 256 MB heap, Netty's paranoid
 * leak detection and BlockHound. {@code -Dabuse.calls} sets its size.
 */
class AbuseRun {

    private static final int CALLS = Integer.getInteger("abuse.calls", 3000);
    private static final int AT_ONCE = 96;
    private static final List<String> BLOCKED = new CopyOnWriteArrayList<>();

    private final SystemTicker ticker = new SystemTicker();
    private final List<ConnectionPoolMetrics> pools = new CopyOnWriteArrayList<>();
    private final ConnectionProvider pool = ConnectionProvider.builder("abuse")
            .maxConnections(500)
            .metrics(true, () -> (name, id, address, metrics) -> pools.add(metrics))
            .build();
    private Limiter limiter;
    private WebClient web;
    private RestClient rest;
    private OkHttpClient okHttp;

    @BeforeAll
    static void watchForBlocking() {
        BlockHound.builder()
                .loadIntegrations()
                .blockingMethodCallback(method -> {
                    StackTraceElement[] stack = new Throwable().getStackTrace();
                    if (Stream.of(stack)
                                    .anyMatch(frame -> frame.getClassName().matches("dev\\.ratelimit\\.(?!abuse).*"))
                            && Stream.of(stack)
                                    .noneMatch(frame -> frame.getMethodName().matches("loadClass|<clinit>"))) {
                        BLOCKED.add(method + " at " + List.of(stack).subList(0, Math.min(stack.length, 25)));
                    }
                })
                .install();
    }

    private void connect(String url) {
        limiter = new Limiter(
                ticker,
                BudgetStore.MEMORY,
                Math::random,
                "providers.p.base-url=" + url,
                "retry.initial-backoff=5ms",
                "retry.rate-window=0");
        web = WebClient.builder()
                .clientConnector(new ReactorClientHttpConnector(HttpClient.create(pool)))
                .filter(new RateLimitFilter(limiter.engine))
                .build();
        rest = RestClient.builder()
                .requestFactory(new JdkClientHttpRequestFactory())
                .requestInterceptor(new RateLimitInterceptor(limiter.engine))
                .build();
        // OkHttp's own repeats on reused connections have no bound, and would be counted as the starter's.
        okHttp = new OkHttpClient.Builder()
                .retryOnConnectionFailure(false)
                .addInterceptor(new RateLimitOkHttpInterceptor(limiter.engine))
                .build();
    }

    @AfterEach
    void nothingIsLeftOrBlocked() {
        await().untilAsserted(() -> {
            assertThat(limiter.running()).as("slots").isZero();
            assertThat(pools)
                    .allSatisfy(metrics -> assertThat(metrics.acquiredSize())
                            .as("Netty connections")
                            .isZero());
            assertThat(okHttp.connectionPool().connectionCount())
                    .as("OkHttp connections")
                    .isEqualTo(okHttp.connectionPool().idleConnectionCount());
        });
        assertThat(BLOCKED).isEmpty();
        ticker.close();
        pool.dispose();
    }

    private static Fault fault(Random random) {
        return switch (random.nextInt(8)) {
            case 0 -> Fault.rateLimited(Duration.ofMillis(5));
            case 1 ->
                Fault.overloaded()
                        .withHeader("Retry-After", "soon")
                        .withHeader("x-ratelimit-remaining-tokens", "-" + random.nextInt())
                        .withHeader("RateLimit", ";;=\"");
            case 2 -> Fault.overloadedStream();
            case 3 -> Fault.connectionReset();
            case 4 -> Fault.of(502, "<html>" + "x".repeat(300_000));
            case 5 ->
                Fault.of(200, "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n".repeat(2000))
                        .withHeader("Content-Type", "text/event-stream");
            case 6 ->
                Fault.of(200, "data: {\"choices\":[{\"delta\":{\"content\":\"cut\"}}]}\n\n")
                        .withHeader("Content-Type", "text/event-stream")
                        .withHeader("Content-Length", "9999")
                        .withHeader("Connection", "close");
            default -> Fault.of(400, "{\"error\":").withHeader("Content-Encoding", "br");
        };
    }

    @Test
    void noCallIsLostOrRepeatedAndNothingLeaks() throws Exception {
        ListAppender<ILoggingEvent> leaks = new ListAppender<>();
        leaks.start();
        ((ch.qos.logback.classic.Logger) LoggerFactory.getLogger("io.netty.util.ResourceLeakDetector"))
                .addAppender(leaks);
        AtomicIntegerArray executed = new AtomicIntegerArray(CALLS);
        AtomicIntegerArray broken = new AtomicIntegerArray(CALLS);
        AtomicIntegerArray outcomes = new AtomicIntegerArray(CALLS);
        Set<String> lost = ConcurrentHashMap.newKeySet();
        ExecutorService threads = Executors.newFixedThreadPool(AT_ONCE);
        try (FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.perMinute(100_000, 10_000_000))) {
            provider.wireMock().addMockServiceRequestListener((request, response) -> {
                boolean turnedAway = response.getStatus() >= 400
                        || (response.getFault() == null
                                && response.getBodyAsString().contains("overloaded"));
                (response.getFault() == null ? executed : broken)
                        .addAndGet(Integer.parseInt(request.getHeader("X-Id")), turnedAway ? 0 : 1);
            });
            connect(provider.baseUrl());
            limiter.listeners.add(new RateLimitListener() {
                @Override
                public void onOutcome(CallOutcome outcome, String key) {
                    outcomes.incrementAndGet(Integer.parseInt(key));
                    if (outcome.result() == CallOutcome.Result.REFUSED) {
                        lost.add(outcome.toString());
                    }
                }
            });
            Random random = new Random(11);
            Semaphore window = new Semaphore(AT_ONCE);
            for (int id = 0; id < CALLS; id++) {
                assertThat(window.tryAcquire(2, TimeUnit.MINUTES)).isTrue();
                if (random.nextInt(8) == 0) {
                    provider.script(fault(random));
                }
                Callable<?> call = call(provider.baseUrl() + "/v1/chat/completions", id, random);
                // A caller may see any error; what counts is on the wire and in the outcomes.
                CompletableFuture.supplyAsync(() -> catchThrowable(call::call), threads)
                        .thenRun(window::release);
            }
            assertThat(window.tryAcquire(AT_ONCE, 2, TimeUnit.MINUTES)).isTrue();
            await().untilAsserted(() -> assertThat(IntStream.range(0, CALLS).filter(id -> outcomes.get(id) != 1))
                    .isEmpty());
            assertThat(IntStream.range(0, CALLS).map(executed::get)).containsOnly(0, 1);
            // A generation whose connection broke before any answer is sent once more.
            assertThat(IntStream.range(0, CALLS).map(id -> executed.get(id) + broken.get(id)))
                    .allMatch(runs -> runs <= 2);
            assertThat(lost).isEmpty();
        } finally {
            threads.shutdownNow();
        }
        for (int round = 0; round < 5; round++) {
            System.gc();
            IntStream.range(0, 1000)
                    .forEach(i -> PooledByteBufAllocator.DEFAULT.buffer(8).release());
        }
        // Reactor Netty loses a buffer by itself when a cancel races a response's head, with a bare WebClient too.
        // Those never reach Spring; a response that we failed to read would show as a connection still in use.
        assertThat(leaks.list)
                .extracting(ILoggingEvent::getFormattedMessage)
                .noneMatch(leak -> leak.contains("dev.ratelimit") || leak.contains("org.springframework"));
    }

    private Callable<?> call(String url, int id, Random random) {
        String json =
                "{\"model\":\"m" + random.nextInt(400) + "\",\"stream\":" + random.nextBoolean() + ",\"input\":\"hi\"}";
        Map<String, String> headers =
                new HashMap<>(CallOptions.defaults().key("" + id).headers());
        headers.putAll(Map.of("X-Id", "" + id, "Content-Type", "application/json", "Authorization", "Bearer k"));
        int read = random.nextInt(4) == 0 ? random.nextInt(2) : Integer.MAX_VALUE;
        Duration timeout =
                Duration.ofNanos(random.nextInt(6) == 0 ? 1000 + random.nextInt(20_000_000) : 100_000_000_000L);
        return switch (random.nextInt(4)) {
            case 0 ->
                () -> rest.post()
                        .uri(url)
                        .headers(all -> all.setAll(headers))
                        .body(json)
                        .exchange((request, response) -> response.getBody().readNBytes(read).length);
            case 1 ->
                () -> {
                    okhttp3.Call call = okHttp.newCall(new Request.Builder()
                            .url(url)
                            .headers(okhttp3.Headers.of(headers))
                            .post(RequestBody.create(json, okhttp3.MediaType.get("application/json")))
                            .build());
                    call.timeout().timeout(timeout.toNanos(), TimeUnit.NANOSECONDS);
                    try (Response response = call.execute()) {
                        return response.body().byteStream().readNBytes(read).length;
                    }
                };
            default ->
                () -> {
                    Flux<Boolean> body = web.post()
                            .uri(url)
                            .headers(all -> all.setAll(headers))
                            .bodyValue(json)
                            .exchangeToFlux(response -> read == 0
                                    ? Flux.empty()
                                    : response.bodyToFlux(DataBuffer.class)
                                            .map(DataBufferUtils::release)
                                            .take(read));
                    // Subscribed before the timeout starts, so that every call has begun.
                    CompletableFuture<Long> done = body.count().toFuture();
                    try {
                        return done.get(timeout.toNanos(), TimeUnit.NANOSECONDS);
                    } finally {
                        done.cancel(true);
                    }
                };
        };
    }

    @ParameterizedTest
    @ValueSource(ints = {200, 503})
    void anEndlessErrorBodyOrStreamLineFitsTheHeap(int status) throws IOException {
        long wanted = 300_000_000;
        try (ServerSocket server = new ServerSocket(0, 50, InetAddress.getLoopbackAddress())) {
            new Thread(() -> serveEndlessly(server, status)).start();
            String url = "http://127.0.0.1:" + server.getLocalPort();
            connect(url);
            AtomicLong received = new AtomicLong();
            web.post()
                    .uri(url + "/v1/responses")
                    .bodyValue("{}")
                    .exchangeToFlux(response -> response.bodyToFlux(DataBuffer.class))
                    .map(buffer -> {
                        received.addAndGet(buffer.readableByteCount());
                        return DataBufferUtils.release(buffer);
                    })
                    .takeUntil(any -> received.get() >= wanted)
                    .blockLast();
            assertThat(received).hasValueGreaterThanOrEqualTo(wanted);
            try (Response response = okHttp.newCall(new Request.Builder()
                            .url(url + "/v1/responses")
                            .post(RequestBody.create(new byte[2]))
                            .build())
                    .execute()) {
                response.body().source().skip(wanted);
                assertThat(response.code()).isEqualTo(status);
            }
        }
    }

    private static void serveEndlessly(ServerSocket server, int status) {
        byte[] filler = "x".repeat(65_536).getBytes(UTF_8);
        while (!server.isClosed()) {
            try (Socket socket = server.accept()) {
                assertThat(socket.getInputStream().read(new byte[4096])).isPositive();
                socket.getOutputStream()
                        .write(("HTTP/1.1 " + status + " X\r\nContent-Type: text/event-stream\r\n\r\ndata: ")
                                .getBytes(UTF_8));
                for (int chunk = 0; chunk < 10_000; chunk++) {
                    socket.getOutputStream().write(filler);
                }
            } catch (IOException hungUp) {
                // A client's hanging up, or the server's closing, ends each answer.
            }
        }
    }
}
