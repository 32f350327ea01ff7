package dev.ratelimit.bench;

import dev.ratelimit.Batch;
import dev.ratelimit.Batches;
import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.Result;
import dev.ratelimit.support.Apps;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.openai.OpenAiChatModel;
import org.springframework.ai.openai.OpenAiChatOptions;
import org.springframework.context.ConfigurableApplicationContext;

/** 1,500 rows of 2 s at 3,000 a minute through Spring AI: as a batch, at widths picked by hand, and in a plain loop. */
final class BatchWidths {
    private static final List<Integer> ROWS = IntStream.range(0, 1500).boxed().toList();
    private static final Duration LATENCY = Duration.ofSeconds(2);

    private final FakeProvider provider = FakeProvider.start(
                    Dialect.OPENAI, Quota.perMinute(3000, 0).withFilled(0.01))
            .latency(LATENCY, LATENCY);
    private final ConfigurableApplicationContext app = Apps.start(provider, List.of());
    private final ChatClient chat = ChatClient.create(app.getBean(OpenAiChatModel.class));

    static void run() throws InterruptedException {
        BatchWidths bench = new BatchWidths();
        bench.ask("warm-up", 0);
        bench.batch("batch", false);
        bench.batch("batch beside chat", true);
        for (int width : new int[] {64, 110, 200}) {
            bench.fixed(width, ROWS.size());
        }
        bench.fixed(1, 5);
    }

    /** Each run has a model of its own, and so a cold scope and a quota that is nearly spent. */
    private String ask(String model, int row) {
        return chat.prompt("Row " + row)
                .options(OpenAiChatOptions.builder().model(model))
                .call()
                .content();
    }

    private void batch(String name, boolean withChat) throws InterruptedException {
        long refused = provider.refused();
        Instant start = Instant.now();
        Batch<Integer, String> batch = app.getBean(Batches.class).start(name, ROWS, row -> ask(name, row));
        List<Long> turns = new CopyOnWriteArrayList<>();
        List<Instant> expected = new ArrayList<>();
        try (ExecutorService users = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int second = 1; second <= 25; second++) {
                Thread.sleep(1000);
                expected.add(batch.progress().expectedEnd());
                if (withChat) {
                    users.execute(() -> {
                        long asked = System.nanoTime();
                        CallOptions.of(Priority.INTERACTIVE).apply(() -> ask(name, -1));
                        turns.add((System.nanoTime() - asked) / 1_000_000 - LATENCY.toMillis());
                    });
                }
            }
        }
        long done = batch.await().stream().filter(Result::succeeded).count();
        Instant end = Instant.now();
        System.out.printf(
                "%s: %d done in %.1f s, %d refused; after 10 s the end was expected %.1f s off%n",
                name,
                done,
                Duration.between(start, end).toMillis() / 1000.0,
                provider.refused() - refused,
                Duration.between(end, expected.get(9)).toMillis() / 1000.0);
        turns.stream()
                .sorted()
                .skip(23)
                .limit(1)
                .forEach(p95 -> System.out.printf("chat took %d ms longer than its answer at p95%n", p95));
    }

    private void fixed(int width, int rows) {
        long start = System.nanoTime();
        try (ExecutorService threads =
                Executors.newFixedThreadPool(width, Thread.ofVirtual().factory())) {
            ROWS.subList(0, rows).forEach(row -> threads.execute(() -> ask("width-" + width, row)));
        }
        System.out.printf("width %d: %d rows in %.1f s%n", width, rows, (System.nanoTime() - start) / 1e9);
    }
}
