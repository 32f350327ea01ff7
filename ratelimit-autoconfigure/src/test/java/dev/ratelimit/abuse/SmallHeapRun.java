package dev.ratelimit.abuse;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.Batch;
import dev.ratelimit.CallOptions;
import dev.ratelimit.CallSpec;
import dev.ratelimit.CapPeriod;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimits;
import dev.ratelimit.Refusal;
import dev.ratelimit.Reply;
import dev.ratelimit.TenantLimits;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.batch.JobStarter;
import dev.ratelimit.internal.batch.Jobs;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.ProgrammaticCalls;
import dev.ratelimit.okhttp.RateLimitOkHttpInterceptor;
import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Quota;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.lang.management.ManagementFactory;
import java.math.BigDecimal;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.http.MediaType;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/**
 * A real servlet application keeps its heap and its request threads, whatever waits in the starter. The build runs this
 * in a JVM of its own, with a 256 MB heap. {@code -Dload} multiplies the calls.
 */
@Timeout(600)
class SmallHeapRun {

    private static final int LOAD = Integer.getInteger("load", 1);

    @RestController
    static class Shop {

        static volatile String provider;
        private final RestClient rest;

        Shop(RestClient.Builder builder) {
            this.rest = builder.build();
        }

        @GetMapping("/ask")
        String ask() {
            return String.valueOf(catchThrowable(() -> post())).contains("QUEUE_FULL") ? "full" : "done";
        }

        @GetMapping("/twice")
        String twice() {
            return post() + post();
        }

        private String post() {
            return rest.post()
                    .uri(provider + "/v1/responses")
                    .body("{}")
                    .retrieve()
                    .body(String.class);
        }
    }

    private final AtomicInteger requests = new AtomicInteger();
    private volatile String retryAfter;
    private volatile CompletableFuture<Void> mayAnswer = CompletableFuture.completedFuture(null);

    /** Reads each request to its end and keeps none of it. */
    private final reactor.netty.DisposableServer provider = reactor.netty.http.server.HttpServer.create()
            .host("127.0.0.1")
            .port(0)
            .handle((request, response) -> request.receive().then().then(Mono.defer(() -> {
                String hint = requests.incrementAndGet() == 1 ? retryAfter : null;
                return (hint == null ? response : response.status(429).header("Retry-After", hint))
                        .sendString(Mono.fromFuture(mayAnswer, true).thenReturn("ok"))
                        .then();
            })))
            .bindNow();

    private final String url = "http://127.0.0.1:" + provider.port();
    private final ConfigurableApplicationContext context = Apps.start(
            url,
            List.of(Shop.class),
            "spring.main.web-application-type=servlet",
            "server.address=127.0.0.1",
            "server.port=0");
    private final Controls controls = context.getBean(Admission.class).controls();
    private final WebClient web = context.getBean(WebClient.Builder.class).build();
    private final HttpClient browser =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    @BeforeEach
    void point() {
        Shop.provider = url;
    }

    @AfterEach
    void stop() {
        context.close();
        provider.disposeNow();
    }

    private CompletableFuture<String> get(String path) {
        URI uri = URI.create("http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port") + path);
        return browser.sendAsync(HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofString())
                .thenApply(HttpResponse::body);
    }

    private Mono<String> post(String key, String json) {
        return web.post()
                .uri(url + "/v1/responses")
                .header("Authorization", key)
                .contentType(MediaType.APPLICATION_JSON)
                .bodyValue(json)
                .retrieve()
                .bodyToMono(String.class);
    }

    private static String json(int bytes) {
        return "{\"input\":\"".concat("abc ".repeat(bytes / 4)).concat("\"}");
    }

    private static long heap() {
        System.gc();
        return ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
    }

    @Test
    void halfOfTheRequestThreadsWaitAndOtherEndpointsAnswer() {
        get("/ask").join();
        controls.pause(scope -> true, Duration.ofMinutes(5));
        List<CompletableFuture<String>> asked = new ArrayList<>();
        for (int round = 0; round < 3 * LOAD; round++) {
            Stream.generate(() -> get("/ask")).limit(200).forEach(asked::add);
            await().until(() ->
                    asked.stream().filter(answer -> !answer.isDone()).count() == 100 && controls.queueUsage() > 0);
            assertThat(get("/actuator/health").join()).contains("UP");
        }
        controls.resume(scope -> true);
        assertThat(asked)
                .extracting(CompletableFuture::join)
                .filteredOn("done"::equals)
                .hasSize(100);
    }

    @Test
    void aGracefulShutdownLetsARequestWaitAndMakeItsNextCall() {
        retryAfter = "2";
        CompletableFuture<String> answer = get("/twice");
        await().until(() -> requests.get() == 1);
        context.close();
        assertThat(answer.join()).isEqualTo("okok");
    }

    @ParameterizedTest
    @CsvSource({"100000,1100", "1000,28000"})
    void theQueueIsFullBeforeTheHeapIs(int bytes, int calls) {
        post("k", "{}").block();
        controls.pause(scope -> true, Duration.ofMinutes(4));
        AtomicInteger full = new AtomicInteger();
        for (int i = 0; i < calls * LOAD; i++) {
            post("k", json(bytes))
                    .subscribe(null, error -> full.addAndGet(error.toString().contains("QUEUE_FULL") ? 1 : 0));
        }
        System.out.printf(
                "%d calls of %d bytes wait in a heap of %d MB%n",
                controls.queueDepth(Priority.NORMAL), bytes, heap() >> 20);
        assertThat(full.get()).isPositive().isEqualTo(calls * LOAD - controls.queueDepth(Priority.NORMAL));
        assertThat(heap()).isLessThan(Runtime.getRuntime().maxMemory() * 2 / 3);
    }

    @ParameterizedTest
    @ValueSource(strings = {"WebClient", "RestClient", "OkHttp"})
    void threeLargeBodiesFit(String client) {
        String large = json(30_000_000);
        RestClient rest = context.getBean(RestClient.Builder.class).build();
        OkHttpClient okHttp = new OkHttpClient.Builder()
                .addInterceptor(context.getBean(RateLimitOkHttpInterceptor.class))
                .build();
        Callable<String> send = switch (client) {
            case "WebClient" -> () -> post("k", large).block();
            case "RestClient" ->
                () -> rest.post()
                        .uri(url + "/v1/responses")
                        .contentType(MediaType.APPLICATION_JSON)
                        .body(large)
                        .retrieve()
                        .body(String.class);
            default -> {
                okhttp3.RequestBody body = okhttp3.RequestBody.create(large, okhttp3.MediaType.get("application/json"));
                yield () -> okHttp.newCall(new Request.Builder()
                                .url(url + "/v1/responses")
                                .post(body)
                                .build())
                        .execute()
                        .body()
                        .string();
            }
        };
        for (int round = 0; round < LOAD; round++) {
            mayAnswer = new CompletableFuture<>();
            List<CompletableFuture<String>> answers = new ArrayList<>();
            int before = requests.get();
            for (int i = 0; i < 3; i++) {
                answers.add(Mono.fromCallable(send)
                        .subscribeOn(Schedulers.boundedElastic())
                        .toFuture());
            }
            await().atMost(Duration.ofMinutes(1)).until(() -> requests.get() == before + 3);
            mayAnswer.complete(null);
            assertThat(answers).extracting(CompletableFuture::join).containsOnly("ok");
        }
    }

    @Test
    void aKeyForEachUserFits() {
        long before = heap();
        assertThat(Flux.range(0, 50_000 * LOAD)
                        .flatMap(i -> post("key-" + i, "{}"), 32)
                        .count()
                        .block())
                .isEqualTo(50_000L * LOAD);
        System.out.printf("%d scopes take %d MB%n", controls.count(scope -> true), (heap() - before) >> 20);
        assertThat(heap() - before).isLessThan(Runtime.getRuntime().maxMemory() / 5);
    }

    @Test
    void aHundredThousandTenantsFitAndKeepTheirCounts() {
        Sim sim = new Sim(
                "per-tenant.requests=60",
                "per-tenant.tokens=90000",
                "per-tenant.also[0].requests=1",
                "per-tenant.also[0].tokens=90000",
                "per-tenant.also[0].period=1d",
                "prices[0].model=m",
                "prices[0].input=1",
                "prices[0].output=2");
        sim.enforce(Dialect.OPENAI, Quota.unlimited())
                .limiter
                .engine
                .settings()
                .tenants()
                .resolveWith(
                        tenant -> TenantLimits.NONE
                                .requests(60, CapPeriod.of(Duration.ofMinutes(1)))
                                .requests(1, CapPeriod.DAY)
                                .tokens(90_000, CapPeriod.MONTH)
                                .spend(new BigDecimal("9.50"), CapPeriod.MONTH),
                        Runnable::run);
        IntFunction<Refusal.Reason> call = tenant -> {
            SimCall sent = sim.call()
                    .with(CallOptions.defaults().tenant("tenant-" + tenant))
                    .set(each -> each.latency = 0)
                    .start();
            sim.finish().calls.clear();
            return sent.reason();
        };
        assertThat(IntStream.range(0, 100_000).mapToObj(call).filter(Objects::nonNull))
                .isEmpty();
        System.gc();
        System.out.printf(
                "Heap with 100,000 tenants: %d MB%n",
                (Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory()) >> 20);
        assertThat(IntStream.range(0, 1000).mapToObj(tenant -> call.apply(100 * tenant)))
                .containsOnly(Refusal.Reason.TENANT_LIMIT);
    }

    @Test
    void aMillionRowsFitWhenAConsumerTakesTheirResults() {
        Engine engine = new Limiter(new SystemTicker(), BudgetStore.MEMORY, Math::random).engine;
        RateLimits limits = new ProgrammaticCalls(engine);
        AtomicLong bytes = new AtomicLong();
        Batch<Integer, byte[]> batch = new JobStarter(engine, new Jobs(engine, new SimpleMeterRegistry()), 2048)
                .start(
                        "million",
                        () -> IntStream.range(0, 1_000_000).iterator(),
                        _ -> {
                            try {
                                return limits.call(
                                        CallSpec.of("openai", "m"),
                                        () -> new byte[1024],
                                        _ -> Reply.success(),
                                        _ -> null);
                            } catch (Exception e) {
                                throw new IllegalStateException(e);
                            }
                        },
                        result -> bytes.addAndGet(result.value().length));
        assertThat(batch.await()).isEmpty();
        assertThat(bytes).hasValue(1024 * 1_000_000L);
    }
}
