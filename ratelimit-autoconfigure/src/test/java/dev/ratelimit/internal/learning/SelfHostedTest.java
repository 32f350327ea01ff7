package dev.ratelimit.internal.learning;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** A batch and chat on a server that queues, with the starter's cap and without. */
class SelfHostedTest {

    private static final int FIRST = Integer.getInteger("jobs.first", 1);
    private static final int DRAWS = Integer.getInteger("jobs.draws", 4);

    /** What the server's answers show. */
    enum Answers {
        PLAIN,
        TIMED,
        STREAMED,
        ALL_ALIKE
    }

    private record Result(double seconds, double chatWait, long lost) {}

    static Stream<Arguments> servers() {
        return Stream.of(Answers.values())
                .flatMap(answers -> Stream.of(
                        Arguments.of("ollama", 1, 1.0, 96, answers),
                        Arguments.of("ollama", 4, 1.5, 96, answers),
                        Arguments.of("llama-cpp", 3, 2.8, 64, answers),
                        Arguments.of("llama-cpp", 24, 2.0, 256, answers),
                        Arguments.of("vllm", 16, 1.3, 200, answers),
                        Arguments.of("vllm", 256, 3.0, 128, answers),
                        Arguments.of("vllm", 512, 4.0, 600, answers)));
    }

    @ParameterizedTest
    @MethodSource("servers")
    @Tag("sweep")
    void theBatchIsNoSlowerAndChatNoLongerWaitsBehindIt(
            String type, int slots, double slowdown, int width, Answers answers) {
        double time = 0;
        double wait = 0;
        double bareWait = 0;
        for (int seed = FIRST; seed < FIRST + DRAWS; seed++) {
            Result with = run(new Sim(seed, "providers.p.type=" + type), slots, slowdown, width, answers);
            Result without = run(
                    new Sim(seed, "providers.p.type=" + type, "providers.p.self-hosted=false"),
                    slots,
                    slowdown,
                    width,
                    answers);
            assertThat(with.lost).isZero();
            time += with.seconds / without.seconds / DRAWS;
            wait += with.chatWait / DRAWS;
            bareWait += without.chatWait / DRAWS;
        }
        System.out.printf("| %s, %d slots, %s | %.2f | %.2f | %.2f |%n", type, slots, answers, time, wait, bareWait);
        assertThat(time).as("time").isLessThan(1.06);
        if (width > 10 * slots) {
            assertThat(wait / bareWait).as("chat's wait").isLessThan(0.15);
        }
    }

    @Test
    void aProviderThatIsMerelySlowIsNotHeldBack() {
        Sim sim = new Sim("providers.p.type=openai");

        List<SimCall> calls = sim.batch(200, call -> call.latency = 60);
        sim.finish();

        assertThat(calls).allMatch(call -> call.sentAt.getFirst() < 2);
    }

    @Test
    void anyServerCanBeCalledSelfHosted() {
        Result with = run(new Sim("providers.p.self-hosted=true"), 2, 1.5, 96, Answers.PLAIN);
        Result without = run(new Sim(), 2, 1.5, 96, Answers.PLAIN);

        assertThat(with.chatWait).isLessThan(0.15 * without.chatWait);
    }

    @Test
    void ollamasCloudIsNotSelfHosted() {
        Sim sim = new Sim();

        List<SimCall> calls = sim.batch(32, call -> call.url = "https://ollama.com/api/chat");

        assertThat(calls).allMatch(call -> !call.sentAt.isEmpty());
    }

    @Test
    void callsThatHangDoNotKeepTheOthersBackForEver() {
        Sim sim = new Sim("providers.p.type=ollama");
        sim.batch(8, call -> call.latency = 86_400);

        List<SimCall> later = sim.batch(5, _ -> {});
        sim.time.advance(3600);

        assertThat(later).allMatch(SimCall::succeeded);
    }

    @Test
    void chatDoesNotWaitAtTheCap() {
        Sim sim = new Sim("providers.p.type=ollama");
        sim.batch(20, call -> call.latency = 60);
        sim.time.advance(1);

        assertThat(sim.call().with(CallOptions.of(Priority.INTERACTIVE)).start().sentAt)
                .hasSize(1);
    }

    @Test
    void aCallThatRunsOutOfTimeAtTheCapIsSentAndNotRefused() {
        Sim sim = new Sim("providers.p.type=ollama");

        sim.batch(20, call -> call.with(CallOptions.of(Priority.NORMAL).deadline(Duration.ofSeconds(5))).latency = 60);

        assertThat(sim.finish().lost()).isZero();
    }

    private static Result run(Sim sim, int slots, double slowdown, int width, Answers answers) {
        QueueingServer server = new QueueingServer(sim.time, slots, 0.01, slowdown);
        Random sizes = new Random(sim.random.nextLong());
        sim.oneWay = () -> 0.001 + 0.002 * sim.random.nextDouble();
        sim.queueing = (call, reply) -> server.submit(
                call,
                seconds -> {
                    call.acceptedAt = sim.time.now();
                    sim.time.schedule(seconds, reply::firstToken);
                },
                seconds -> reply.end(
                        "{\"usage\":{\"input_tokens\":%d,\"output_tokens\":%d},\"timings\":{\"predicted_ms\":%d}}"
                                .formatted(
                                        call.tokens,
                                        call.output,
                                        answers == Answers.TIMED ? (int) (1000 * seconds) : 0)));
        List<SimCall> batch = Stream.generate(() -> sim.call()
                        .with(CallOptions.of(Priority.BACKGROUND))
                        .set(call -> {
                            call.tokens =
                                    answers == Answers.ALL_ALIKE ? 200 : (int) (20 * Math.pow(100, sizes.nextDouble()));
                            call.output =
                                    answers == Answers.ALL_ALIKE ? 100 : (int) (30 * Math.pow(10, sizes.nextDouble()));
                            call.stream = answers == Answers.STREAMED;
                        }))
                .limit(8L * width)
                .toList();
        Iterator<SimCall> rest = batch.iterator();
        Runnable next = () -> {
            if (rest.hasNext()) {
                rest.next().start();
            }
        };
        batch.forEach(call -> call.then = () -> sim.time.schedule(0, next));
        List<SimCall> chat = new ArrayList<>();
        for (int i = width; i < batch.size() - width; i += width / 4) {
            batch.get(i).then = () -> {
                sim.time.schedule(0, next);
                sim.time.schedule(
                        0.05,
                        () -> chat.add(sim.call()
                                .with(CallOptions.of(Priority.INTERACTIVE))
                                .start()));
            };
        }
        IntStream.range(0, width).forEach(i -> next.run());
        sim.time.runWhile(() -> rest.hasNext() || !sim.isIdle(), 86_400);
        double[] waits = chat.stream()
                .mapToDouble(call -> call.acceptedAt - call.startedAt)
                .sorted()
                .toArray();
        return new Result(sim.end(), waits[waits.length / 2], sim.lost());
    }

    @Test
    void aResetForgetsTheSlots() {
        Sim sim = new Sim("providers.p.type=ollama");
        run(sim, 1, 1.0, 96, Answers.PLAIN);
        assertThat(sim.limiter.scopes().getFirst().slots().getFirst().cap()).isLessThan(8);
        sim.limiter.controls.reset(_ -> true);
        assertThat(sim.limiter.scopes().getFirst().slots().getFirst().cap()).isEqualTo(8);
    }
}
