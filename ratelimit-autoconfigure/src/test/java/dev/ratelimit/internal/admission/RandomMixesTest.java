package dev.ratelimit.internal.admission;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import io.micrometer.core.instrument.Counter;
import java.io.IOException;
import java.net.ConnectException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Seeded mixes of limits, latencies, cancellations and faults, each held to the same invariants. */
class RandomMixesTest {

    /** The later seeds are rare mixes, in which one call meets refusal after refusal on a small tier. */
    static IntStream seeds() {
        return IntStream.concat(
                IntStream.range(0, Integer.getInteger("mixes", 100)),
                IntStream.of(
                        416, 744, 1637, 1662, 1705, 4227, 4277, 4498, 4573, 4863, 5022, 5494, 7092, 8103, 9257,
                        20_818));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void everyCallEndsOnceInTimeAndFreesItsSlots(int seed) {
        Random random = new Random(seed * 7919L + 1);
        Sim sim = new Sim(
                seed,
                "providers.p.per-account.concurrent=" + (random.nextBoolean() ? 400 : 2 + random.nextInt(30)),
                "queue.background-share=" + (random.nextInt(4) == 0 ? 0.5 : 1));
        Dialect dialect = Dialect.values()[random.nextInt(3)];
        Quota base = Quota.perMinute(
                        (long) sim.between(3, random.nextBoolean() ? 50 : 5000),
                        random.nextBoolean() ? 0 : (long) sim.between(20_000, 2e6))
                .withFilled(random.nextDouble());
        Quota quota = switch (random.nextInt(6)) {
            case 0 -> base.withBurstSeconds(1);
            case 1 -> base.withConcurrent(2 + random.nextInt(20));
            case 2 -> base.withNeighbour(0.5 * random.nextDouble());
            case 3 -> dialect == Dialect.SILENT ? base.onClockMinute() : base;
            default -> base;
        };
        double faults = random.nextBoolean() ? 0 : 0.1 * random.nextDouble();
        double latency = sim.between(0.2, 180);
        Map<SimCall, Double> notBefore = new HashMap<>();
        sim.oneWay = () -> 0.01 + 0.03 * random.nextDouble();
        sim.provider = call -> {
            assertThat(sim.time.now())
                    .as("sent before its hint")
                    .isGreaterThanOrEqualTo(notBefore.getOrDefault(call, 0.0));
            SimCall.Answer answer = random.nextDouble() >= faults
                    ? sim.answer(call, dialect, quota)
                    : List.of(
                                    SimCall.Answer.of(Fault.overloaded()),
                                    SimCall.Answer.of(Fault.serverError()),
                                    SimCall.Answer.of(Fault.overloadedStream()),
                                    SimCall.Answer.failing(new ConnectException()),
                                    SimCall.Answer.failing(new IOException("reset")))
                            .get(random.nextInt(5));

            String hint = answer.response() == null
                    ? null
                    : answer.response().headers().get("retry-after");
            notBefore.put(call, hint == null ? 0 : sim.time.now() + Double.parseDouble(hint));
            return answer;
        };
        Map<SimCall, Double> deadlines = new HashMap<>();
        for (int i = 50 + random.nextInt(250); i > 0; i--) {
            Priority priority = Priority.values()[random.nextInt(8) == 0 ? 0 : 1 + random.nextInt(2)];
            SimCall call = sim.call()
                    .key("key-" + random.nextInt(2))
                    .with(CallOptions.of(priority).tenant("t" + random.nextInt(3)));
            call.tokens = (int) sim.between(10, 3000);
            call.latency = sim.between(latency / 2, latency * 2);
            deadlines.put(call.start(), sim.time.now() + (priority == Priority.INTERACTIVE ? 30 : 86_400));
            if (random.nextInt(10) == 0) {
                sim.time.schedule(sim.between(0.001, 600), call::cancel);
            }
            sim.time.advance(random.nextInt(5) == 0 ? sim.between(0.01, 20) : 0);
        }
        sim.finish();
        for (SimCall call : sim.calls) {
            assertThat(call.endings).isOne();
            assertThat(call.accepted).isLessThanOrEqualTo(1);
            assertThat(call.sentAt)
                    .hasSizeLessThanOrEqualTo(5)
                    .allMatch(at -> at <= Math.min(call.cancelledAt, deadlines.get(call)));
            if (deadlines.get(call) > 86_000 && Double.isInfinite(call.cancelledAt)) {
                assertThat(call.sentAt)
                        .as("starved: %s, %s %s", call.outcome, dialect, quota)
                        .isNotEmpty();
                assertThat(faults > 0 || call.succeeded())
                        .as("lost: %s, %s %s", call.outcome, dialect, quota)
                        .isTrue();
            }
        }
        assertThat(sim.limiter.running()).isZero();
        assertThat(sim.limiter.meters.find("ratelimit.outcomes").counters().stream()
                        .mapToDouble(Counter::count)
                        .sum())
                .isLessThanOrEqualTo(sim.calls.size());
    }
}
