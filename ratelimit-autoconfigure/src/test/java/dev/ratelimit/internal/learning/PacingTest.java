package dev.ratelimit.internal.learning;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.support.Sim;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Quota;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Whole jobs on a virtual clock, against a provider that shares no code with the budget. */
class PacingTest {

    /** A cold start overshoots by its pace times one round trip, and the largest bucket here is hit at about 1,000 a second. */
    private static final int COLD_REFUSALS = 50;
    /** Seconds that the ramp and the reserve may cost, however short the job. */
    private static final double COLD_SECONDS = 2.5;

    record Job(
            String name,
            Dialect dialect,
            Quota quota,
            int calls,
            double latency,
            int tokens,
            double charged,
            int instances,
            double overIdeal,
            double refusedShare) {
        @Override
        public String toString() {
            return name;
        }
    }

    private static Job stated(
            String name, Dialect dialect, Quota quota, int calls, double latency, int tokens, double charged) {
        return new Job(name, dialect, quota, calls, latency, tokens, charged, 1, 1.03, 0.005);
    }

    private static Job hidden(String name, Dialect dialect, Quota quota, int calls, double latency) {
        return new Job(name, dialect, quota, calls, latency, 200, 1, 1, 1.1, 0.03);
    }

    static Stream<Job> statedJobs() {
        Dialect openAi = Dialect.OPENAI;
        Dialect anthropic = Dialect.ANTHROPIC;

        return Stream.of(
                stated("requests", openAi, Quota.perMinute(5000, 0).withFilled(0.01), 3000, 1, 50, 1),
                stated("full bucket", openAi, Quota.perMinute(500, 0), 1500, 2, 50, 1),
                stated("3 a minute", openAi, Quota.perMinute(3, 40_000), 60, 3, 300, 1),
                stated("50 a minute", anthropic, Quota.perMinute(50, 30_000), 400, 8, 900, 1),
                stated(
                        "slow answers, nearly empty",
                        openAi,
                        Quota.perMinute(600, 0).withFilled(0.02),
                        1500,
                        30,
                        50,
                        1),
                stated("answers of minutes", openAi, Quota.perMinute(60, 0), 1000, 150, 50, 1),
                stated("tokens", openAi, Quota.perMinute(10_000, 450_000).withFilled(0.05), 800, 2, 1500, 1),
                stated(
                        "tokens underestimated",
                        openAi,
                        Quota.perMinute(10_000, 900_000).withFilled(0.05),
                        800,
                        2,
                        1500,
                        2.2),
                stated("cache hits", anthropic, Quota.perMinute(4000, 400_000).withFilled(0.03), 800, 2, 3000, 0.15),
                stated(
                        "output cap charged",
                        openAi,
                        Quota.perMinute(10_000, 800_000).withFilled(0.1).chargingOutputCap(),
                        800,
                        1,
                        100,
                        1),
                stated(
                        "neighbour takes 70%",
                        openAi, Quota.perMinute(1500, 0).withFilled(0.03).withNeighbour(0.7), 800, 1, 50, 1),
                stated(
                        "neighbour and slow answers",
                        openAi,
                        Quota.perMinute(300, 0).withFilled(0.2).withNeighbour(0.4),
                        1000,
                        10,
                        50,
                        1),
                stated(
                        "neighbour on tokens",
                        openAi,
                        Quota.perMinute(0, 1_000_000).withFilled(0.05).withNeighbour(0.5),
                        800,
                        2,
                        1000,
                        1));
    }

    static Stream<Job> hiddenJobs() {
        Dialect openAi = Dialect.OPENAI;
        Dialect anthropic = Dialect.ANTHROPIC;
        Dialect silent = Dialect.SILENT;
        return Stream.of(
                hidden("per second", anthropic, Quota.perMinute(3600, 0).withBurstSeconds(1), 2000, 1),
                hidden("one a second", anthropic, Quota.perMinute(60, 0).withBurstSeconds(1), 400, 3),
                hidden("ten-second slices", openAi, Quota.perMinute(600, 0).withBurstSeconds(10), 1200, 2),
                hidden("silent", silent, Quota.perMinute(900, 0).withBurstSeconds(3), 1000, 1),
                hidden("silent and fast", silent, Quota.perMinute(12_000, 0).withBurstSeconds(1), 10_000, 0.5),
                hidden("silent minute bucket", silent, Quota.perMinute(300, 0), 1500, 2),
                hidden("silent small tier", silent, Quota.perMinute(15, 0), 400, 4),
                hidden("silent, no burst", silent, Quota.perMinute(600, 0).withBurstSeconds(0.3), 2000, 1),
                hidden("silent tokens", silent, Quota.perMinute(0, 100_000), 2000, 2),
                hidden("silent clock minute", silent, Quota.perMinute(100, 0).onClockMinute(), 1450, 2),
                hidden(
                        "silent clock minute, met nearly spent",
                        silent,
                        Quota.perMinute(40, 0).withFilled(0.03).onClockMinute(),
                        1180,
                        2),
                hidden(
                        "silent, shallow and brief",
                        silent,
                        Quota.perMinute(500, 0).withBurstSeconds(0.4),
                        500,
                        1),
                hidden("concurrency", anthropic, Quota.perMinute(0, 0).withConcurrent(12), 1000, 2),
                hidden("concurrency of two", anthropic, Quota.perMinute(0, 0).withConcurrent(2), 500, 3),
                hidden(
                        "silent concurrency of two",
                        silent,
                        Quota.perMinute(0, 0).withConcurrent(2),
                        600,
                        3),
                hidden("silent concurrency", silent, Quota.perMinute(0, 0).withConcurrent(30), 3000, 2),
                new Job(
                        "three instances",
                        openAi,
                        Quota.perMinute(2000, 0).withFilled(0.03),
                        1500,
                        1,
                        50,
                        1,
                        3,
                        1.1,
                        0.03),
                new Job(
                        "eight instances",
                        openAi,
                        Quota.perMinute(4000, 0).withFilled(0.05),
                        4000,
                        1,
                        50,
                        1,
                        8,
                        1.1,
                        0.03));
    }

    @ParameterizedTest
    @MethodSource({"statedJobs", "hiddenJobs"})
    void finishesNearTheIdealWithFewRefusals(Job job) {
        for (int seed = 1; seed <= Integer.getInteger("pacing.seeds", 1); seed++) {
            Sim sim = new Sim(seed, "providers.p.type=" + (job.dialect == Dialect.SILENT ? "auto" : job.dialect.name()))
                    .enforce(job.dialect, job.quota);
            sim.charged = job.charged;
            sim.oneWay = () -> 0.02 + 0.004 * sim.random.nextDouble();
            List<Limiter> instances =
                    Stream.generate(sim::instance).limit(job.instances).toList();
            for (int i = 0; i < job.calls; i++) {
                sim.call()
                        .set(call -> {
                            call.latency = sim.between(job.latency / 2, job.latency * 2);
                            call.tokens = (int) sim.between(job.tokens / 4.0, job.tokens * 3);
                            call.outputCap = 1500;
                        })
                        .start(instances.get(i % 2 == 0 ? 0 : i / 2 % job.instances));
            }

            sim.finish();
            double ideal = sim.ideal(job.quota);
            assertThat(sim.lost()).isZero();
            assertThat((double) sim.refusedLater).isLessThanOrEqualTo(job.refusedShare * job.calls);
            assertThat(sim.refused - sim.refusedLater)
                    .isLessThanOrEqualTo(Math.max(COLD_REFUSALS, job.instances * Sim.COLD_BURST));
            assertThat(sim.end())
                    .as("%s", instances.get(0).scopes().get(0).limits())
                    .isLessThanOrEqualTo(job.overIdeal * ideal + COLD_SECONDS);
        }
    }
}
