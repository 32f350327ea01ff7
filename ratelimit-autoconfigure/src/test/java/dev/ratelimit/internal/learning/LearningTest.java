package dev.ratelimit.internal.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntSupplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LearningTest {

    private static double acceptedPerSecond(Sim sim, double seconds) {
        IntSupplier accepted =
                () -> sim.calls.stream().mapToInt(call -> call.accepted).sum();
        int before = accepted.getAsInt();
        sim.time.advance(seconds);
        return (accepted.getAsInt() - before) / seconds;
    }

    private static void change(Sim sim, Quota quota) {
        sim.enforcers.values().forEach(enforcer -> enforcer.change(quota, sim.time.epochSeconds()));
    }

    @ParameterizedTest
    @ValueSource(longs = {200, 2400})
    void followsAStatedLimitThatChanges(long perMinute) {
        Sim sim = new Sim().enforce(Dialect.OPENAI, Quota.perMinute(600, 0).withFilled(0.05));
        sim.batch(5000, call -> {});
        sim.time.advance(20);
        change(sim, Quota.perMinute(perMinute, 0));
        sim.time.advance(5);
        assertThat(acceptedPerSecond(sim, 30)).isCloseTo(perMinute / 60.0, within(perMinute / 600.0));
        assertThat(sim.refusedLater).isLessThanOrEqualTo(2);
    }

    @Test
    void aHiddenRateRecoversWhenTheProviderRelents() {
        Sim sim = new Sim().enforce(Dialect.SILENT, Quota.perMinute(600, 0).withBurstSeconds(2));
        sim.batch(20_000, call -> {});
        sim.time.advance(60);
        assertThat(acceptedPerSecond(sim, 60)).isBetween(9.0, 10.5);
        change(sim, Quota.perMinute(3000, 0).withBurstSeconds(2));
        sim.time.advance(120);
        assertThat(acceptedPerSecond(sim, 30)).isGreaterThan(44);
    }

    @Test
    void aConcurrencyCapRecoversWhenTheProviderRelents() {
        Sim sim = new Sim().enforce(Dialect.ANTHROPIC, Quota.unlimited().withConcurrent(5));
        sim.batch(10_000, call -> call.latency = 1);
        sim.time.advance(30);
        assertThat(sim.limiter.scopes().get(0).slots().get(0).source()).isEqualTo(ScopeView.Source.LEARNED);
        change(sim, Quota.unlimited().withConcurrent(30));
        sim.time.advance(90);
        assertThat(acceptedPerSecond(sim, 20)).isGreaterThan(26);
    }

    @Test
    void aCapThatRefusalsNameIsUsedFromTheFirstSlotThatComesFree() {
        Sim sim = new Sim().enforce(Dialect.ANTHROPIC, Quota.unlimited().withConcurrent(20));
        sim.batch(500, call -> call.latency = 0.3);
        sim.time.advance(0.9);
        assertThat(sim.calls).filteredOn(call -> call.accepted > 0).hasSizeGreaterThan(50);
    }

    @Test
    void aLearnedCapIsKeptWhenABusyLogHoldsOnlyOneOfItsRefusals() {
        Sim sim = new Sim().enforce(Dialect.ANTHROPIC, Quota.unlimited().withConcurrent(30));
        sim.batch(8000, call -> call.latency = 1);
        sim.time.advance(30);
        for (int i = 0; i < 20; i++) {
            assertThat(acceptedPerSecond(sim, 10)).isGreaterThan(26);
        }
    }

    @Test
    void manyRefusalsInARowDoNotLeadToHoursOfWaiting() {
        Sim sim = new Sim().enforce(Dialect.SILENT, Quota.unlimited());
        sim.script(Collections.nCopies(20, Fault.rateLimited(Duration.ofSeconds(1)))
                        .toArray(Fault[]::new))
                .batch(500, call -> {});
        assertThat(sim.finish().end()).isLessThan(300);
    }

    @Test
    void aHintThatPointsAtTheClockMinuteRevealsAWindow() {
        Quota quota = Quota.perMinute(40, 0).onClockMinute();
        Sim sim = new Sim();
        sim.provider = call -> {
            SimCall.Answer answer = sim.answer(call, Dialect.SILENT, quota);
            return answer.response().status() == 200
                    ? answer
                    : SimCall.Answer.of(answer.response()
                            .withHeader("retry-after", Double.toString(60 - sim.time.epochSeconds() % 60)));
        };
        sim.batch(390, call -> {});
        sim.finish();
        assertThat(sim.lost()).isZero();
        assertThat(sim.refusedLater).isLessThanOrEqualTo(390 * 3 / 100);
        assertThat(sim.end()).isLessThan(sim.ideal(quota) + 5);
    }

    @Test
    void aSlowAnswersOldSnapshotDoesNotOverruleANewerOne() {
        Sim sim = new Sim().enforce(Dialect.OPENAI, Quota.perMinute(10, 0));
        sim.call().set(call -> call.latency = 4).start();
        sim.batch(9, call -> call.latency = 0.1);
        sim.time.advance(4.5);
        assertThat(sim.call().start().sentAt).isEmpty();
    }

    @Test
    void plansForOutputThatIsChargedAsItIsGenerated() {
        Sim sim = new Sim("providers.p.type=anthropic");
        double[] bucket = {4000, 0};
        DoubleUnaryOperator level = charge -> {
            bucket[0] = Math.min(16_000, bucket[0] + (sim.time.now() - bucket[1]) * 16_000 / 60) - charge;
            bucket[1] = sim.time.now();
            return bucket[0];
        };
        sim.provider = call -> {
            double left = level.applyAsDouble(0);
            Fault answer = left <= 0
                    ? Fault.of(429, "{\"error\":{\"message\":\"output tokens per minute\"}}")
                            .withHeader("retry-after", Double.toString(1 - left / 266))
                    : Fault.of(200, "{\"usage\":{\"input_tokens\":20,\"output_tokens\":500}}");
            sim.refusedLater += left <= 0 && sim.time.now() > 200 ? 1 : 0;
            IntStream.rangeClosed(1, left <= 0 ? 0 : 10)
                    .forEach(second -> sim.time.schedule(
                            second, () -> assertThat(level.applyAsDouble(50)).isFinite()));
            return new SimCall.Answer(
                    answer.withHeader("anthropic-ratelimit-output-tokens-limit", "16000")
                            .withHeader(
                                    "anthropic-ratelimit-output-tokens-remaining",
                                    Long.toString(Math.max(0, Math.round(left / 1000) * 1000))),
                    left <= 0 ? 0 : 10,
                    null);
        };
        sim.one();
        sim.batch(600, call -> call.outputCap = 8000);
        sim.finish();
        assertThat(sim.lost()).isZero();
        assertThat(sim.refusedLater).isLessThanOrEqualTo(3);
        assertThat(sim.end()).isLessThan(1.03 * 600 * 500 / (16_000 / 60.0));
    }

    @Test
    void aReservedOutputCapComesBackWhenTheCallIsSettled() {
        Sim sim = new Sim(
                        "providers.p.type=bedrock",
                        "providers.p.per-model.tokens=60000",
                        "providers.p.per-model.burst=1m")
                .enforce(Dialect.SILENT, Quota.unlimited());
        List<SimCall> calls = sim.batch(100, call -> call.set(each -> each.latency = 2).outputCap = 20_000);
        sim.time.advance(1.9);
        assertThat(calls.stream().filter(call -> call.accepted > 0)).hasSizeBetween(2, 3);
        assertThat(sim.finish().end()).isLessThan(110);
    }

    @Test
    void strayRefusalsWithTinyHintsDoNotThrottleAQuietScope() {
        Sim sim = new Sim();
        for (int round = 0; round < 4; round++) {
            sim.script(Fault.rateLimited(Duration.ofMillis(5))).one();
            sim.time.advance(8);
        }
        double start = sim.time.now();
        sim.batch(10, call -> {});
        assertThat(sim.finish().end() - start).isLessThan(12);
    }

    @Test
    void aLimitThatNoAnswerStatesIsApproachedMoreSlowly() {
        Sim sim = new Sim().enforce(Dialect.SILENT, Quota.perMinute(200, 0));
        sim.batch(400, call -> call.latency = 0.2);
        sim.time.advance(4);
        // The pace is 1.4 times what was sent so far, and a round trip is 40 ms.
        assertThat(sim.refused).isBetween(1, 20);
    }

    @Test
    void cautionWithARefusedCallNeverHoldsUpChatAndEndsWithinAMinute() {
        Sim sim = new Sim();
        sim.call().set(call -> call.latency = 600).start();
        sim.time.advance(1);
        SimCall unlucky =
                sim.script(Fault.of(429, ""), Fault.of(429, "")).call().start();
        sim.time.advance(10);
        for (int i = 0; i < 40; i++) {
            sim.call().with(CallOptions.of(Priority.INTERACTIVE)).start();
            sim.time.advance(3);
        }
        assertThat(sim.finish().lost()).isZero();
        assertThat(unlucky.gap(2)).isLessThan(65);
    }
}
