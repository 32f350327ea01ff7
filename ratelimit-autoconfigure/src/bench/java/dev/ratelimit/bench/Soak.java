package dev.ratelimit.bench;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.springai.RateLimitAdvisor;
import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Client;
import dev.ratelimit.support.RedisServer;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Stream;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.openai.OpenAiChatModel;
import org.springframework.ai.openai.OpenAiChatOptions;
import org.springframework.context.ApplicationContext;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Two applications on one Redis under a batch, chat, streams, tenants and faults, to see that nothing grows or slows. */
final class Soak {

    private static final int REPORTS = 10;
    private static final int PER_MINUTE = 1200;
    private static final Duration FAULTS_APART = Duration.ofSeconds(45);

    private final LongAdder succeeded = new LongAdder();
    private final LongAdder lost = new LongAdder();
    private final Queue<Double> chatSeconds = new ConcurrentLinkedQueue<>();

    static void run(Duration length) throws InterruptedException {
        try (RedisServer redis = new RedisServer();
                FakeProvider provider = FakeProvider.start(
                                Dialect.OPENAI, Quota.perMinute(PER_MINUTE, 0).withFilled(0.02))
                        .latency(Duration.ofMillis(300), Duration.ofMillis(300))) {
            Soak soak = new Soak();
            for (int instance = 0; instance < 2; instance++) {
                soak.load(
                        Apps.start(
                                provider,
                                List.of(),
                                "ratelimit.store=redis",
                                "spring.data.redis.host=127.0.0.1",
                                "spring.data.redis.port=" + redis.port,
                                "ratelimit.retry.initial-backoff=1s",
                                "ratelimit.retry.rate-window=60s",
                                "ratelimit.per-tenant.requests=50",
                                "ratelimit.per-tenant.period=5m",
                                "ratelimit.queue.idle-timeout=1m",
                                "management.endpoints.web.exposure.include=ratelimits",
                                "logging.level.root=error"),
                        provider.baseUrl());
            }
            List<Fault> faults = List.of(
                    Fault.overloaded(),
                    Fault.rateLimited(Duration.ofSeconds(1)),
                    Fault.serverError(),
                    Fault.overloadedStream());
            Flux.interval(FAULTS_APART).subscribe(n -> {
                provider.script(Fault.connectionReset()).failAlways(faults.get((int) (n % faults.size())));
                Mono.delay(Duration.ofSeconds(2)).subscribe(over -> provider.failAlways(null));
            });
            System.out.println(
                    "| Minute | Heap, MB | Threads | Calls a second | Lost | 429s of the quota | Chat's median, s |");
            Duration step = length.dividedBy(REPORTS);
            long refused = 0;
            for (int report = 1; report <= REPORTS; report++) {
                Thread.sleep(step.toMillis());
                System.gc();
                List<Double> chats = Stream.generate(soak.chatSeconds::poll)
                        .takeWhile(Objects::nonNull)
                        .sorted()
                        .toList();
                System.out.printf(
                        Locale.ROOT,
                        "| %.0f | %.0f | %d | %.1f | %d | %d | %.2f |%n",
                        step.toSeconds() * report / 60.0,
                        ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed() / 1e6,
                        ManagementFactory.getThreadMXBean().getThreadCount(),
                        (double) soak.succeeded.sumThenReset() / step.toSeconds(),
                        soak.lost.sumThenReset(),
                        provider.refused() - refused,
                        chats.get(chats.size() / 2));
                refused = provider.refused();
            }
        }
    }

    /** Each chat turn is a new tenant's. */
    private void load(ApplicationContext context, String url) {
        WebClient web = context.getBean(WebClient.Builder.class).build();
        Flux.range(0, Integer.MAX_VALUE)
                .flatMap(
                        n -> counted(web.post()
                                .uri(url + "/v1/chat/completions")
                                .header("Authorization", "Bearer key-a")
                                .header(CallOptions.PREFIX + "Priority", "background")
                                .bodyValue(Client.body("m", n % 3 == 0))
                                .retrieve()
                                .bodyToMono(String.class)),
                        100)
                .subscribe();
        ChatClient chat = ChatClient.builder(context.getBean(OpenAiChatModel.class))
                .defaultOptions(OpenAiChatOptions.builder().model("m"))
                .build();
        Flux.interval(Duration.ofSeconds(1))
                .flatMap(n -> counted(chat
                        .prompt("hi")
                        .advisors(new RateLimitAdvisor(CallOptions.of(Priority.INTERACTIVE)
                                .tenant(UUID.randomUUID().toString())
                                .onWait(wait -> {})))
                        .stream()
                        .content()
                        .then(Mono.just(true))
                        .elapsed()
                        .doOnNext(turn -> chatSeconds.add(turn.getT1() / 1000.0))))
                .subscribe();
    }

    private Mono<?> counted(Mono<?> call) {
        return call.doOnSuccess(done -> succeeded.increment())
                .doOnError(failure -> lost.increment())
                .onErrorComplete();
    }
}
