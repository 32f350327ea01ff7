package dev.ratelimit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.internal.batch.Jobs;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.springai.RateLimitAdvisor;
import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Client;
import dev.ratelimit.testkit.Answer;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.slf4j.MDC;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.openai.OpenAiChatModel;
import org.springframework.ai.tool.annotation.Tool;
import org.springframework.batch.core.BatchStatus;
import org.springframework.batch.core.job.JobInstance;
import org.springframework.batch.core.job.parameters.JobParameters;
import org.springframework.batch.core.repository.JobRepository;
import org.springframework.batch.core.repository.support.ResourcelessJobRepository;
import org.springframework.batch.core.step.Step;
import org.springframework.batch.core.step.StepExecution;
import org.springframework.batch.core.step.builder.StepBuilder;
import org.springframework.batch.infrastructure.item.ExecutionContext;
import org.springframework.batch.infrastructure.item.ItemReader;
import org.springframework.batch.infrastructure.item.ItemWriter;
import org.springframework.batch.infrastructure.item.support.ListItemReader;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.task.AsyncTaskExecutor;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Batches as the README and docs/batches.md show them, through real clients. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(120)
class BatchesTest {
    private final FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
    private final ConfigurableApplicationContext app = Apps.start(
            provider,
            List.of(),
            "spring.ai.openai.chat.model=m",
            "ratelimit.prices[0].model=m",
            "ratelimit.prices[0].input=1",
            "ratelimit.prices[0].output=1");
    private final Batches batches = app.getBean(Batches.class);
    private final ChatClient chat = ChatClient.create(app.getBean(OpenAiChatModel.class));
    private final List<Row> rows =
            IntStream.range(0, 120).mapToObj(i -> new Row("row " + i)).toList();

    record Row(String text) {}

    @BeforeEach
    void fresh() {
        provider.reset()
                .latency(Duration.ZERO, Duration.ZERO)
                .answers(question -> Answer.text("About " + question.lastMessage()));
    }

    @AfterAll
    void stop() {
        app.close();
        provider.close();
    }

    @Test
    void theReadmesExampleWidensByItselfAndKeepsTheOrder() {
        provider.latency(Duration.ofSeconds(2), Duration.ofSeconds(3));

        CompletableFuture<Void> wide = CompletableFuture.runAsync(
                () -> await().until(() -> app.getBean(Jobs.class).progress("summaries"::equals).stream()
                        .anyMatch(each -> each.running() > 40)),
                BlockingCall.HELPERS);

        Batch<Row, String> batch = batches.start(
                "summaries", rows, row -> chat.prompt(row.text()).call().content());

        List<Result<Row, String>> results = batch.await();

        wide.join();
        assertThat(results)
                .extracting(Result::value)
                .isEqualTo(rows.stream().map(row -> "About " + row.text()).toList());
        assertThat(results).allMatch(result -> result.outcome().attempts() == 1);
        assertThat(batch.progress())
                .extracting(Batch.Progress::state, Batch.Progress::done, Batch.Progress::total)
                .containsExactly(Batch.State.ENDED, 120L, 120L);
        assertThat(batch.progress().cost())
                .isEqualByComparingTo(BigDecimal.valueOf(batch.progress().tokens(), 6));
        assertThat(app.getBean(MeterRegistry.class)
                        .get("ratelimit.batch.done")
                        .tag("batch", "summaries")
                        .gauge()
                        .value())
                .isEqualTo(120);
    }

    @Test
    void everyClientsCallsBelongToTheirItem() {
        for (Client client : Client.all(app, provider.baseUrl())) {
            List<Result<Boolean, String>> results = batches.start(
                            "clients",
                            List.of(false, true),
                            stream -> (stream ? client.stream() : client.call()).apply("m"))
                    .await();

            assertThat(results)
                    .as(client.name())
                    .allMatch(result -> result.succeeded() && result.value().contains("About"));
            // That client's own threads get no options.
            assertThat(results)
                    .as(client.name())
                    .filteredOn(result -> result.item() || !client.name().endsWith("-java"))
                    .allMatch(result -> result.outcome() != null);
        }
    }

    @Test
    void aFailedItemFailsNoOtherAndCanBeRunAgain() {
        provider.script(Fault.of(400, "{}"));
        Function<Row, String> summarise = row -> chat.prompt(row.text()).call().content();
        List<Result<Row, String>> results =
                batches.start("failing", rows, summarise).await();

        List<Row> failed = results.stream()
                .filter(result -> !result.succeeded())
                .map(Result::item)
                .toList();
        assertThat(results)
                .filteredOn(result -> !result.succeeded())
                .extracting(result -> result.outcome().diagnosis().status())
                .containsExactly(400);
        assertThat(batches.start("again", failed, summarise).await())
                .singleElement()
                .matches(Result::succeeded);
    }

    @Test
    void itemsHaveTheCallersContextAndRunInTheBackground() {
        MDC.put("request", "r-1");
        Batch<Row, String> batch = CallOptions.of(Priority.INTERACTIVE)
                .tenant("ann")
                .apply(() -> batches.start(
                        "context",
                        rows.subList(0, 1),
                        _ -> MDC.get("request") + " "
                                + new TreeMap<>(CallOptions.current().headers())
                                        .tailMap(CallOptions.PREFIX + "P")
                                        .values()
                                + " " + Thread.currentThread().isVirtual()));
        MDC.clear();

        assertThat(batch.await().getFirst().value()).isEqualTo("r-1 [background, ann] true");
    }

    @Test
    void withNoPacedCallItKeepsASmallWidthAndReadsNoFurther() {
        CountDownLatch never = new CountDownLatch(1);
        Iterator<Integer> endless = IntStream.iterate(0, i -> i + 1).iterator();
        Batch<Integer, Boolean> batch = batches.start("unpaced", () -> endless, _ -> waitFor(never));
        await().until(() -> batch.progress().running() == 8);
        assertThat(batch.progress().waitingFor()).contains("no call of theirs is paced");

        batch.cancel();
        assertThat(batch.await()).hasSize(8).allMatch(result -> result.error() instanceof CancellationException);
        assertThat(batch.unread().next()).isEqualTo(8);
        assertThat(batch.progress().state()).isEqualTo(Batch.State.STOPPED);
    }

    private static boolean waitFor(CountDownLatch latch) {
        try {
            return latch.await(100, TimeUnit.SECONDS);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    @Test
    void aConsumerGetsOneResultAtATimeUnderALowerCeiling() {
        provider.latency(Duration.ofMillis(20), Duration.ofMillis(20))
                .quota(Quota.unlimited().withConcurrent(3));
        List<String> saved = new ArrayList<>();

        batches.withMaxWidth(3)
                .start(
                        "summaries",
                        rows,
                        row -> chat.prompt(row.text()).call().content(),
                        result -> saved.add(result.value()))
                .await();
        provider.quota(Quota.unlimited());

        assertThat(saved).hasSize(120);
        assertThat(provider.refused()).isZero();
    }

    @Test
    void aSourceOrAConsumerThatFailsIsNotKeptQuiet() {
        Batch<Integer, Integer> unreadable = batches.start(
                "unreadable", () -> Stream.of(2, 1, 0).map(i -> 2 / i).iterator(), i -> i);
        assertThatThrownBy(unreadable::await).hasCauseInstanceOf(ArithmeticException.class);
        assertThat(unreadable.results()).hasSize(2);

        Batch<Integer, Integer> unsaved = batches.start(
                "unsaved",
                List.of(1, 2, 3),
                i -> i,
                result -> assertThat(result.value()).isOdd());
        assertThatThrownBy(unsaved::await).hasCauseInstanceOf(AssertionError.class);
        assertThat(unsaved.progress().done()).isEqualTo(2);
    }

    @Test
    void atShutdownAnswersUnderWayEndAndTheRestIsReported() {
        provider.latency(Duration.ofSeconds(1), Duration.ofSeconds(1));
        Batch<Row, String> batch;
        try (ConfigurableApplicationContext own = Apps.start(
                provider,
                List.of(),
                "ratelimit.providers.fake.limits.requests=2",
                "ratelimit.providers.fake.limits.period=1h")) {
            batch = own.getBean(Batches.class)
                    .start(
                            "interrupted",
                            rows,
                            row -> own.getBean(OpenAiChatModel.class).call(row.text()));
            await().pollInterval(Duration.ofMillis(5)).until(() -> provider.accepted() == 2);
        }

        assertThat(batch.await()).hasSize(120).filteredOn(Result::succeeded).hasSize(2);
    }

    @Test
    void theFluxFormFollowsItsSubscribersDemand() {
        Flux<Result<Row, String>> results = batches.flux(
                "summaries",
                Flux.fromIterable(rows),
                row -> chat.prompt(row.text()).stream().content().collect(Collectors.joining()));
        assertThat(results.map(Result::value).collectList().block())
                .hasSize(120)
                .contains("About row 7");

        AtomicInteger started = new AtomicInteger();
        assertThat(batches.flux("endless", Flux.range(0, Integer.MAX_VALUE), i -> Mono.just(started.incrementAndGet()))
                        .take(5)
                        .collectList()
                        .block())
                .hasSize(5);
        assertThat(started).hasValueLessThan(20);
        assertThatThrownBy(batches.flux("broken", Flux.error(new ArithmeticException()), Mono::just)::blockLast)
                .isInstanceOf(ArithmeticException.class);
    }

    Step summaries(JobRepository repository, ItemReader<Row> reader, ItemWriter<String> writer) {
        return new StepBuilder("summaries", repository)
                .<Row, String>chunk(1000)
                .reader(reader)
                .processor(row -> chat.prompt(row.text()).call().content())
                .writer(writer)
                .taskExecutor(batches.executor("step"))
                .build();
    }

    @Test
    void springBatchGetsTheSameWidthAndProgress() throws Exception {
        provider.latency(Duration.ofSeconds(2), Duration.ofSeconds(3));
        JobRepository repository = new ResourcelessJobRepository();
        JobInstance job = repository.createJobInstance("job", new JobParameters());
        StepExecution run = repository.createStepExecution(
                "summaries", repository.createJobExecution(job, new JobParameters(), new ExecutionContext()));
        List<String> written = new ArrayList<>();
        var _ = BlockingCall.HELPERS.submit(() -> {
            summaries(repository, new ListItemReader<>(rows), chunk -> written.addAll(chunk.getItems()))
                    .execute(run);
            return null;
        });
        Supplier<List<Batch.Progress>> progress = () -> app.getBean(Jobs.class).progress("step"::equals);
        await().until(() -> progress.get().stream().anyMatch(step -> step.running() > 40));
        await().until(() -> run.getStatus() == BatchStatus.COMPLETED
                && progress.get().getFirst().done() == 120);

        assertThat(written).hasSize(120).startsWith("About row 0");
    }

    static class Weather {
        @Tool
        String weather(String city) {
            return "sunny in " + city;
        }
    }

    @Test
    void theFakeProviderAsksForAToolInEveryChatFormat() {
        provider.answers(question -> question.lastMessage().contains("sunny")
                ? Answer.text("It's \"sunny\".")
                : Answer.toolCall("weather", "{\"city\":\"Oslo\"}"));

        assertThat(app.getBeansOfType(org.springframework.ai.chat.model.ChatModel.class)
                        .values())
                .hasSize(4)
                .allSatisfy(model -> {
                    ChatClient client = ChatClient.builder(model)
                            .defaultTools(new Weather())
                            .build();
                    assertThat(client.prompt("How is Oslo?").call().content()).isEqualTo("It's \"sunny\".");
                    assertThat(client.prompt("How is Oslo?").stream()
                                    .content()
                                    .collect(Collectors.joining())
                                    .block())
                            .isEqualTo("It's \"sunny\".");
                });
    }

    @Test
    void aStreamedCallsSpanHasItsParent() {
        ObservationRegistry registry = app.getBean(ObservationRegistry.class);
        List<Observation.Context> calls = new CopyOnWriteArrayList<>();
        registry.observationConfig()
                .observationPredicate((name, context) -> !name.equals("ratelimit.call") || calls.add(context));
        ChatClient observed = ChatClient.builder(app.getBean(OpenAiChatModel.class), registry, null, null)
                .defaultAdvisors(new RateLimitAdvisor(CallOptions.defaults()))
                .build();

        observed.prompt("Hello").stream().content().blockLast();

        assertThat(calls)
                .singleElement()
                .extracting(Observation.Context::getParentObservation)
                .isNotNull();
    }

    @Test
    void anExecutorsTasksMayStartOthersAndAreCountedAsTheyEnd() {
        AsyncTaskExecutor executor = batches.executor("futures");
        List<CompletableFuture<Integer>> outer = IntStream.range(0, 30)
                .mapToObj(i -> executor.submitCompletable(
                        () -> CompletableFuture.supplyAsync(() -> i, executor).join() / i))
                .toList();

        assertThat(outer.getFirst()).failsWithin(Duration.ofSeconds(45));
        await().untilAsserted(() -> assertThat(
                        app.getBean(Jobs.class).progress("futures"::equals).getFirst())
                .extracting(Batch.Progress::done, Batch.Progress::failed)
                .containsExactly(59L, 1L));
    }

    @Test
    void cancellingEndsABatchWhoseSourceBlocks() {
        Batch<Integer, Integer> batch =
                batches.start("blocked", Flux.just(1).concatWith(Flux.never()).toIterable(), i -> i);
        await().until(() -> batch.progress().done() == 1);
        batch.cancel();

        assertThat(batch.await()).hasSize(1);
    }
}
