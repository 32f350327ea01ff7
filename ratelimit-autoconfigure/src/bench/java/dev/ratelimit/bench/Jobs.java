package dev.ratelimit.bench;

import static org.assertj.core.api.Assertions.catchThrowable;

import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.testkit.BareEnforcer;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Quota;
import dev.ratelimit.webclient.RateLimitFilter;
import io.github.bucket4j.Bucket;
import io.github.resilience4j.ratelimiter.RateLimiter;
import io.github.resilience4j.ratelimiter.RateLimiterConfig;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntConsumer;
import java.util.function.IntFunction;
import org.springframework.ai.chat.prompt.Prompt;
import org.springframework.ai.openai.OpenAiChatModel;
import org.springframework.ai.openai.OpenAiChatOptions;
import org.springframework.http.ResponseEntity;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Whole jobs over sockets, beside the peers. Each client has its own provider, and all run at the same time. */
final class Jobs {

    private static final int CHAT_TURNS = 10;
    private static final int COLD_SECONDS = 5;
    private static final List<String> CLIENTS = List.of(
            "starter",
            "Spring AI as shipped",
            "patient Retry-After",
            "Bucket4j, true limits",
            "Resilience4j, true limits");

    private record Job(String name, Dialect dialect, Quota quota, int calls, int tokens, double latency) {
        /** From half to one and a half times the usual size. */
        int tokensOf(int call) {
            return tokens / 2 + call * 7919 % tokens;
        }

        /** The batch, with the chat turns after it, for a client that sees the provider's state. */
        double ideal() {
            BareEnforcer enforcer = new BareEnforcer(dialect, quota, 0);
            double now = 0;
            for (int call = 0; call < calls + CHAT_TURNS; call++) {
                BareEnforcer.Ask ask = new BareEnforcer.Ask(tokensOf(call), 0, 0, latency);
                while (!enforcer.fits(ask, now)) {
                    now += 1e-4;
                }
                enforcer.take(ask);
            }
            return now + latency;
        }
    }

    private static final List<Job> JOBS = List.of(
            new Job(
                    "requests, 1,700 a minute",
                    Dialect.OPENAI,
                    Quota.perMinute(1700, 0).withFilled(0.03),
                    850,
                    60,
                    0.9),
            new Job(
                    "tokens, 700,000 a minute",
                    Dialect.ANTHROPIC,
                    Quota.perMinute(5000, 700_000).withFilled(0.04),
                    300,
                    1200,
                    1.3),
            new Job(
                    "slow answers, nearly empty bucket",
                    Dialect.OPENAI,
                    Quota.perMinute(420, 0).withFilled(0.02),
                    170,
                    60,
                    9),
            new Job(
                    "smallest tier, 30 a minute",
                    Dialect.OPENAI,
                    Quota.perMinute(30, 0).withFilled(0.5),
                    22,
                    60,
                    2),
            new Job(
                    "per second, not in the headers",
                    Dialect.ANTHROPIC,
                    Quota.perMinute(1500, 0).withBurstSeconds(1),
                    700,
                    60,
                    0.7),
            new Job(
                    "no headers, no hint",
                    Dialect.SILENT,
                    Quota.perMinute(1100, 0).withBurstSeconds(4),
                    600,
                    60,
                    0.7));

    private interface Sender {
        boolean send(String prompt, int tokens, boolean interactive) throws Exception;
    }

    private Jobs() {}

    static void run() {
        ExecutorService threads = Executors.newCachedThreadPool();
        CLIENTS.forEach(
                client -> measure(new Job("warm-up", Dialect.OPENAI, Quota.unlimited(), 200, 60, 0), client, threads));
        System.out.println("| Job | Client | Lost | 429s, first 5 s | 429s later | Time over ideal | Chat wait |");
        for (Job job : JOBS) {
            List<CompletableFuture<String>> rows = CLIENTS.stream()
                    .map(client -> CompletableFuture.supplyAsync(() -> measure(job, client, threads), threads))
                    .toList();
            rows.forEach(row -> System.out.println(row.join()));
        }
    }

    private static String measure(Job job, String client, ExecutorService threads) {
        Duration latency = Ticker.duration(job.latency);
        try (FakeProvider provider = FakeProvider.start(job.dialect, job.quota).latency(latency, latency)) {
            Sender sender = sender(client, job.quota, provider.baseUrl());
            AtomicInteger lost = new AtomicInteger();
            IntFunction<Mono<Double>> call = number -> Mono.fromCallable(() -> {
                        long start = System.nanoTime();
                        // The provider counts the role's four characters too.
                        boolean answered = sender.send(
                                "abc ".repeat(job.tokensOf(number) - 1), job.tokensOf(number), number >= job.calls);
                        lost.addAndGet(answered ? 0 : 1);
                        return answered ? (System.nanoTime() - start) / 1e9 - job.latency : Double.POSITIVE_INFINITY;
                    })
                    .subscribeOn(Schedulers.fromExecutor(threads));
            long start = System.nanoTime();
            CompletableFuture<Long> cold = Mono.delay(Duration.ofSeconds(COLD_SECONDS))
                    .map(tick -> provider.refused())
                    .toFuture();
            Duration apart = Ticker.duration(job.latency == 0 ? 0.001 : (job.ideal() - job.latency) / (CHAT_TURNS + 2));
            CompletableFuture<List<Double>> chat = Flux.interval(apart)
                    .take(CHAT_TURNS)
                    .flatMap(turn -> call.apply(job.calls + turn.intValue()))
                    .collectSortedList()
                    .toFuture();
            Flux.range(0, job.calls).flatMap(call::apply, 128).blockLast();
            double slowest = chat.join().get(CHAT_TURNS - 1);
            double seconds = (System.nanoTime() - start) / 1e9;
            long early = cold.getNow(provider.refused());
            return String.format(
                    Locale.ROOT,
                    "| %s | %s | %d | %d | %.1f%% | %s | %s |",
                    job.name,
                    client,
                    lost.get(),
                    early,
                    100.0 * (provider.refused() - early) / (job.calls + CHAT_TURNS),
                    lost.get() > 0 ? "unfinished" : String.format(Locale.ROOT, "%.2f", seconds / job.ideal()),
                    Double.isInfinite(slowest) ? "lost" : String.format(Locale.ROOT, "%.2f s", slowest));
        }
    }

    private static Sender sender(String client, Quota quota, String url) {
        if (client.startsWith("Spring AI")) {
            OpenAiChatModel model = OpenAiChatModel.builder()
                    .options(OpenAiChatOptions.builder()
                            .baseUrl(url + "/v1")
                            .apiKey("k")
                            .model("m")
                            .build())
                    .build();
            return (prompt, tokens, interactive) -> catchThrowable(() -> model.call(new Prompt(prompt))) == null;
        }
        WebClient.Builder builder = WebClient.builder().baseUrl(url + "/v1/chat/completions");
        boolean ours = client.equals("starter");
        WebClient web = (ours
                        ? builder.filter(new RateLimitFilter(new Limiter(
                                        new SystemTicker(),
                                        BudgetStore.MEMORY,
                                        Math::random,
                                        "providers.p.base-url=" + url)
                                .engine))
                        : builder)
                .build();
        IntConsumer requests = limiter(client, quota.requestsPerMinute());
        IntConsumer budget = limiter(client, quota.tokensPerMinute());
        int attempts = ours ? 1 : client.startsWith("patient") ? 1000 : 5;
        return (prompt, tokens, interactive) -> {
            for (int attempt = 1; ; attempt++) {
                requests.accept(1);
                budget.accept(tokens);
                ResponseEntity<Void> response = web.post()
                        .header("X-RateLimit-Call-Priority", interactive ? "interactive" : "background")
                        .bodyValue(Map.of("model", "m", "messages", List.of(Map.of("role", "user", "content", prompt))))
                        .exchangeToMono(ClientResponse::toBodilessEntity)
                        .onErrorReturn(ResponseEntity.internalServerError().build())
                        .block();
                if (response.getStatusCode().value() != 429 || attempt == attempts) {
                    return response.getStatusCode().is2xxSuccessful();
                }
                String hint = response.getHeaders().getFirst("retry-after");
                Thread.sleep((long) (1000
                        * (hint != null
                                ? Double.parseDouble(hint) + Math.random() / 2
                                : Math.min(8, 1 << Math.min(3, attempt - 1)) * (0.5 + Math.random()))));
            }
        };
    }

    /** The true rate, with a second's burst, as a team that knew its limit would set it. */
    private static IntConsumer limiter(String client, long perMinute) {
        int perSecond = (int) Math.max(1, perMinute / 60);
        if (perMinute > 0 && client.startsWith("Bucket4j")) {
            Bucket bucket = Bucket.builder()
                    .addLimit(limit -> limit.capacity(perSecond).refillGreedy(perMinute, Duration.ofMinutes(1)))
                    .build();
            return cost -> bucket.asBlocking().consumeUninterruptibly(cost);
        }
        if (perMinute > 0 && client.startsWith("Resilience4j")) {
            RateLimiter limiter = RateLimiter.of(
                    "peer",
                    RateLimiterConfig.custom()
                            .limitForPeriod(perSecond)
                            .limitRefreshPeriod(Ticker.duration(60.0 * perSecond / perMinute))
                            .timeoutDuration(Duration.ofMinutes(10))
                            .build());
            return cost -> RateLimiter.waitForPermission(limiter, cost);
        }
        return cost -> {};
    }
}
