package dev.ratelimit.internal.admission;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Fault;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

class BlocksAndOutagesTest {

    private final Sim sim = new Sim();

    @Test
    void anEmptyAccountFailsFastOnceAProbeHasConfirmedItAndAProbeFindsTheTopUp() {
        sim.oneWay = () -> 0.005;
        List<SimCall> first = sim.always(Fault.noCredit()).batch(50, call -> {});
        assertThat(sim.finish().end()).isLessThan(2);
        assertThat(first).filteredOn(call -> !call.sentAt.isEmpty()).hasSize(Sim.COLD_BURST + 1);
        assertThat(sim.one().outcome.refusal()).isEqualTo(Refusal.of(Refusal.Reason.BILLING));
        assertThat(sim.limiter.controls.blocked()).isOne();
        sim.time.advance(10);
        assertThat(sim.one().status).isEqualTo(429);
        assertThat(sim.one().reason()).isEqualTo(Refusal.Reason.BILLING);
        assertThat(sim.call().key("key-b").start().sentAt).hasSize(1);
        sim.time.advance(10);
        sim.provider = call -> SimCall.Answer.ok(0.5);
        assertThat(sim.one().succeeded()).isTrue();
        assertThat(sim.one().succeeded()).isTrue();
    }

    @Test
    void billingBlocksNobodyWhereTheCredentialCannotBeSeen() {
        List<SimCall> calls =
                sim.script(Fault.noCredit(), Fault.noCredit(), Fault.noCredit()).batch(4, call -> call.headers.clear());
        sim.finish();
        assertThat(calls).extracting(call -> call.status).containsExactly(429, 429, 429, 200);
    }

    @Test
    void aSpentDailyQuotaBlocksItsModelOnly() {
        sim.refusing(3, Fault.of(429, "{\"error\":{\"message\":\"Requests per day exceeded\"}}"));
        assertThat(sim.one().reason()).isEqualTo(Refusal.Reason.QUOTA);
        assertThat(sim.call().set(call -> call.model = "other").start().sentAt).hasSize(1);
    }

    @Test
    void aLongHintBlocksWithProbesAndOnlyPatientCallsWait() {
        SimCall patient = sim.refusing(1, Fault.rateLimited(Duration.ofMinutes(20)))
                .script(Fault.rateLimited(Duration.ofMinutes(20)))
                .call()
                .with(CallOptions.of(Priority.BACKGROUND))
                .start();
        sim.time.advance(1);
        assertThat(sim.call().start().reason()).isEqualTo(Refusal.Reason.NO_PROGRESS);
        sim.time.advance(10);
        SimCall probe = sim.call().start();
        sim.time.advance(1);
        assertThat(probe.succeeded()).isTrue();
        assertThat(sim.call().start().sentAt).hasSize(1);
        sim.finish();
        assertThat(patient.gap(1)).isGreaterThan(1200);
    }

    @Test
    void anAbsurdSnapshotCannotLockAScopeOut() {
        sim.script(Fault.of(200, "{}").withHeader("ratelimit", "limit=1, remaining=0, reset=2000000"))
                .one();
        sim.time.advance(11);
        assertThat(sim.one().succeeded()).isTrue();
        assertThat(sim.one().succeeded()).isTrue();
    }

    @Test
    void aFewCallsThatAlwaysFailDoNotKeepTheBreakerOpen() {
        sim.provider = call -> call.tokens == 21 ? SimCall.Answer.of(Fault.serverError()) : SimCall.Answer.ok(0);
        sim.batch(25, call -> call.tokens = 21);
        sim.time.advance(5);
        List<SimCall> healthy = sim.batch(100, call -> {});
        sim.time.advance(90);
        assertThat(healthy).allMatch(SimCall::succeeded);
    }

    @Test
    void anOlderSuccessDoesNotLiftAPause() {
        sim.call().set(call -> call.latency = 2).start();
        sim.time.advance(0.5);
        sim.refusing(2, Fault.rateLimited(Duration.ofSeconds(10)));
        sim.time.advance(5);
        SimCall later = sim.call().start();
        sim.finish();
        assertThat(later.sentAt.get(0)).isGreaterThan(10.5);
    }

    @Test
    void anOutageOpensTheBreakerAndCallsWaitItOut() {
        AtomicInteger duringOutage = new AtomicInteger();
        sim.provider = call -> sim.time.now() < 60 && duringOutage.incrementAndGet() > 0
                ? SimCall.Answer.of(Fault.overloaded())
                : SimCall.Answer.ok(0.5);
        sim.batch(500, call -> {});
        sim.time.advance(30);
        assertThat(sim.limiter.controls.outages()).containsExactly(Sim.BASE);
        assertThat(sim.limiter.breakers.getAllCircuitBreakers())
                .singleElement()
                .satisfies(breaker -> assertThat(breaker.getState()).isEqualTo(CircuitBreaker.State.OPEN));
        sim.finish();
        assertThat(duringOutage).hasValueLessThan(Sim.COLD_BURST + 15);
        assertThat(sim.calls.stream().filter(call -> !call.succeeded())).isEmpty();
        assertThat(sim.end()).isLessThan(80);
    }

    @Test
    void rateRefusalsNeverOpenTheBreaker() {
        sim.always(Fault.rateLimited(Duration.ofMillis(10))).batch(10, call -> {});
        sim.finish();
        assertThat(sim.calls).allSatisfy(call -> assertThat(call.sentAt).hasSize(5));
        assertThat(sim.limiter.controls.outages()).isEmpty();
    }

    @Test
    void retriesOfFailuresGetAFifthOfTheTraffic() {
        sim.provider = call -> call.tokens == 21 ? SimCall.Answer.of(Fault.serverError()) : SimCall.Answer.ok(0);
        sim.one();
        sim.limiter.breakers.getAllCircuitBreakers().forEach(CircuitBreaker::transitionToDisabledState);
        for (int i = 0; i < 3000; i++) {
            sim.call()
                    .set(call -> call.tokens = sim.calls.size() % 10 == 0 ? 21 : 20)
                    .start();
            sim.time.advance(0.05);
        }
        assertThat(sim.calls.stream()
                        .mapToInt(call -> Math.max(0, call.sentAt.size() - 1))
                        .sum())
                .isBetween(600, 600 + 160);
    }

    @Test
    void normalCallsGiveUpAfterFiveMinutesWithoutProgress() {
        sim.always(Fault.overloaded()).batch(500, call -> {});
        SimCall patient = sim.call().with(CallOptions.of(Priority.BACKGROUND)).start();
        sim.time.advance(290);
        assertThat(sim.calls.get(499).endings).isZero();
        sim.time.advance(20);
        assertThat(sim.calls.get(499).reason()).isEqualTo(Refusal.Reason.NO_PROGRESS);
        assertThat(patient.endings).isZero();
    }

    @Test
    void callsThatHaveAllBeenTriedAlsoGiveUpAfterFiveMinutes() {
        sim.provider = call -> new SimCall.Answer(Fault.overloaded(), 20, null);
        sim.batch(200, call -> {});
        sim.time.advance(340);
        // All but the probes that were out at that moment.
        assertThat(sim.calls.stream().filter(call -> call.reason() == Refusal.Reason.NO_PROGRESS))
                .hasSizeGreaterThan(195);
    }

    @Test
    void anOperatorsPauseDoesNotTakeOnTheLengthOfABlock() {
        sim.refusing(2, Fault.rateLimited(Duration.ofHours(20)));
        sim.limiter.controls.pause(scope -> true, Duration.ofSeconds(30));
        assertThat(sim.one().endedAt).isBetween(30.0, 32.0);
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void lateAnswersDoNotTroubleABreakerThatHasOpenedAgain(CapturedOutput output) {
        sim.provider =
                call -> call.latency > 1 ? SimCall.Answer.ok(call.latency) : SimCall.Answer.of(Fault.overloaded());
        sim.one();
        sim.batch(5, call -> call.latency = 20);
        sim.batch(100, _ -> {});
        sim.time.advance(30);
        assertThat(output).contains("the breaker is open").doesNotContain("registry failed");
    }

    @Test
    void aProviderThatShedsAThirdOfItsCallsOpensNoBreaker() {
        sim.provider =
                call -> sim.random.nextInt(3) == 0 ? SimCall.Answer.of(Fault.serverError()) : SimCall.Answer.ok(0.1);
        for (int i = 0; i < 500; i++) {
            sim.call().start();
            sim.time.advance(0.2);
            assertThat(sim.limiter.controls.outages()).isEmpty();
        }
    }
}
