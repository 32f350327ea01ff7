package dev.ratelimit.internal.batch;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A batch's own width against widths picked by hand, on the virtual clock. */
class WidthTest {
    private static final int SEED = Integer.getInteger("width.seed", 1);

    /** Items that make one call each, after and before some other work. */
    private static final class Run {
        final Sim sim;
        final Width width;
        final Throughput throughput = new Throughput();
        final int items;
        double latency = 2;
        Consumer<Runnable> before = Runnable::run;
        Runnable after = () -> {};
        int started;
        int ended;
        int widest;
        double endedAt;

        Run(Sim sim, int items) {
            this.sim = sim;
            this.items = items;
            this.width = new Width(10_000, sim.time::moment);
        }

        Run start(BooleanSupplier hasRoom) {
            while (started < items && hasRoom.getAsBoolean()) {
                Width.Item item = width.new Item();
                String id = "item" + started++;
                sim.limiter.engine.items().put(id, item);
                before.accept(() -> sim.call()
                        .with(CallOptions.of(Priority.BACKGROUND).partOf(id))
                        .set(call -> {
                            call.latency = latency * sim.between(0.8, 1.25);
                            call.then = () -> {
                                after.run();
                                item.end();
                                ended++;
                                endedAt = sim.time.now();
                                throughput.ended(sim.time.moment());
                            };
                        })
                        .start());
            }
            widest = Math.max(widest, width.running());
            if (started < items) {
                sim.time.schedule(Math.clamp(latency / 100, 0.002, 0.02), () -> start(hasRoom));
            }
            return this;
        }

        double finish() {
            sim.time.runWhile(() -> ended < items, 86_400);
            assertThat(sim.finish().lost()).isZero();
            return endedAt;
        }
    }

    private static Sim provider(String limit) {
        Quota quota = Quota.perMinute(3000, 0).withFilled(0.02);
        return switch (limit) {
            case "stated" -> new Sim(SEED).enforce(Dialect.OPENAI, quota);
            case "hidden" -> new Sim(SEED).enforce(Dialect.SILENT, quota);
            default -> {
                Sim sim = new Sim(SEED, "providers.p.type=llama-cpp");
                Queue<Double> freeAt = new PriorityQueue<>(Collections.nCopies(4, 0.0));
                sim.queueing = (call, reply) -> {
                    double end = Math.max(sim.time.now(), freeAt.remove()) + call.latency;
                    freeAt.add(end);
                    sim.time.schedule(
                            end - sim.time.now(),
                            () -> reply.end("{\"timings\":{\"predicted_ms\":" + 1000 * call.latency
                                    + "},\"usage\":{\"completion_tokens\":40}}"));
                };
                yield sim;
            }
        };
    }

    @ParameterizedTest
    @CsvSource({
        "stated, 0.1",
        "stated, 2",
        "stated, 30",
        "hidden, 0.1",
        "hidden, 2",
        "hidden, 30",
        "own server, 0.1",
        "own server, 2",
        "own server, 30"
    })
    @Tag("sweep")
    void itIsWithinATwentiethOfTheBestWidth(String limit, double latency) {
        int items = limit.equals("own server") ? 200 : 4000;
        double fitting = limit.equals("own server") ? 4 : 50 * latency;
        double best = DoubleStream.of(0.9, 1, 1.1, 1.5, 4)
                .map(times -> {
                    Run picked = new Run(provider(limit), items);
                    picked.latency = latency;
                    return picked.start(() -> picked.width.running() < Math.ceil(times * fitting))
                            .finish();
                })
                .min()
                .orElseThrow();
        Run own = new Run(provider(limit), items);
        own.latency = latency;
        double seconds = own.start(own.width::hasRoom).finish();

        System.out.printf("%s, answers of %s s: %.1f s, and %.1f s at the best width%n", limit, latency, seconds, best);
        assertThat(seconds).isLessThan(1.05 * best);
    }

    @Test
    void chatBesideItHardlyWaitsAndTheExpectedEndIsNear() {
        Run run = new Run(
                new Sim(SEED).enforce(Dialect.OPENAI, Quota.perMinute(120, 0).withFilled(0.5)), 500);
        run.start(run.width::hasRoom);
        List<SimCall> chat = new ArrayList<>();
        List<Double> expected = new ArrayList<>();
        for (int i = 0; i < 36; i++) {
            run.sim.time.advance(7);
            chat.add(run.sim.call().with(CallOptions.of(Priority.INTERACTIVE)).start());
            expected.add((run.items - run.ended) / run.throughput.perSecond(run.sim.time.moment()));
        }
        double end = run.finish();

        assertThat(chat).allMatch(call -> call.sentAt.getFirst() - call.startedAt < 0.25);
        // The room that was kept for chat goes to the last items, so the final minute or two are not steady.
        IntStream.range(5, 22)
                .forEach(i -> assertThat(expected.get(i)).isCloseTo(end - 7 * (i + 1), withinPercentage(10)));
    }

    @Test
    void workBeforeEachCallDoesNotSlowIt() {
        Run run = new Run(provider("stated"), 4000);
        run.before = call -> run.sim.time.schedule(0.5, call);

        assertThat(run.start(run.width::hasRoom).finish()).isLessThan(1.05 * (4000 / 50.0 + 2.5));
    }

    @Test
    void itStopsWhileItemsWaitForADatabaseConnection() {
        Run run = new Run(provider("stated"), 300);
        Queue<Runnable> waiting = new ArrayDeque<>();
        int[] free = {10};
        Runnable serve = () -> {
            while (free[0] > 0 && !waiting.isEmpty()) {
                free[0]--;
                waiting.remove().run();
            }
        };
        run.before = call -> {
            waiting.add(call);
            serve.run();
        };
        run.after = () -> {
            free[0]++;
            serve.run();
        };

        assertThat(run.start(run.width::hasRoom).finish()).isLessThan(1.1 * 300 * 2 / 10);
        assertThat(run.widest).isLessThanOrEqualTo(10 + Width.UNPACED);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            429 | 15   | {"error":{"code":"credit_balance_exhausted"}}
            429 | 1800 | {"error":{"code":"credit_balance_exhausted"}}
            429 | 87   | {"error":{"message":"Rate limit reached for requests per day"}}
            503 | 900  | {}
            500 | 900  | {}
            """)
    void itOutlastsTroubleAndTakesFewItemsMeanwhile(int status, int seconds, String body) {
        Run run = new Run(provider("stated"), 2000);
        run.start(run.width::hasRoom).sim.time.advance(10);
        Function<SimCall, SimCall.Answer> usual = run.sim.provider;
        run.sim.always(Fault.of(status, body)).time.advance(5);
        int started = run.started;
        run.sim.time.advance(seconds - 5.0);
        assertThat(run.started - started).as("one for each probe at most").isLessThanOrEqualTo(seconds / 4);
        assertThat(run.sim.limiter.controls.view(run.width.waitsAt()).waitsFor())
                .containsPattern("credit|quota|outage|take calls");
        run.sim.provider = usual;

        assertThat(run.finish()).isLessThan(seconds + 2000 / 50.0 + 25);
    }

    @ParameterizedTest
    @CsvSource({"1, 5", "40, 5", "40, 30"})
    void aBackgroundCallWaitsForAQuotaThatReturnsWithinItsDeadline(int calls, int hours) {
        Sim sim = new Sim(SEED);
        sim.provider = call -> sim.time.now() > hours * 3600
                ? SimCall.Answer.ok(1)
                : SimCall.Answer.of(Fault.of(429, "{\"error\":{\"message\":\"Daily limit reached\"}}")
                        .withHeader("retry-after", "" + (long) (hours * 3600 + 1 - sim.time.now())));
        sim.batch(calls, call -> call.with(CallOptions.of(Priority.BACKGROUND)));
        SimCall normal = sim.call().start();

        assertThat(sim.finish().lost()).isEqualTo(hours < 24 ? 1 : calls + 1);
        assertThat(normal.endedAt).isLessThan(10);
        assertThat(sim.end()).isLessThan(hours < 24 ? hours * 3600 + 20 : 10);
    }
}
