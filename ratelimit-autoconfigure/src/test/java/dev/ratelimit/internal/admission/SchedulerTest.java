package dev.ratelimit.internal.admission;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallSpec;
import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.WaitEstimate;
import dev.ratelimit.internal.call.CallContext;
import dev.ratelimit.internal.call.WebRequest;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

class SchedulerTest {

    private static final CallOptions CHAT = CallOptions.of(Priority.INTERACTIVE);
    private static final CallOptions BATCH = CallOptions.of(Priority.BACKGROUND);

    private static long sent(List<SimCall> calls) {
        return calls.stream().filter(call -> !call.sentAt.isEmpty()).count();
    }

    @Test
    void chatOvertakesABatchWithoutWaiting() {
        Sim sim = new Sim().enforce(Dialect.OPENAI, Quota.perMinute(600, 0).withFilled(0.05));
        sim.batch(1000, call -> call.with(BATCH));
        for (int turn = 0; turn < 20; turn++) {
            sim.time.advance(3.1);
            assertThat(sim.call().with(CHAT).start().sentAt).hasSize(1);
        }
    }

    @Test
    void backgroundWorkAdvancesUnderSteadyInteractiveLoad() {
        Sim sim = new Sim("providers.p.per-model.requests=600");
        List<SimCall> batch = sim.batch(500, call -> call.with(BATCH));
        for (int i = 0; i < 1200; i++) {
            sim.call().with(CHAT).start();
            sim.time.advance(0.05);
        }
        assertThat(sent(batch)).isBetween(50L, 75L);
    }

    @Test
    void backgroundWorkCanBeCappedToAShareOfRateAndSlots() {
        Sim rate = new Sim("queue.background-share=0.25", "providers.p.per-model.requests=600");
        List<SimCall> paced = rate.batch(500, call -> call.with(BATCH));
        rate.time.advance(60);
        assertThat(sent(paced)).isBetween(148L, 152L);
        Sim slots = new Sim("queue.background-share=0.25", "providers.p.per-account.concurrent=8");
        List<SimCall> held = slots.batch(
                20, call -> call.with(BATCH).set(each -> each.latency = 10).model = "m" + slots.calls.size() % 4);
        slots.time.advance(5);
        assertThat(sent(held)).isEqualTo(2);
        assertThat(slots.call().start().sentAt).hasSize(1);
        assertThat(slots.finish().lost()).isZero();
    }

    @Test
    void tenantsTakeTurns() {
        Sim sim = new Sim("providers.p.per-model.requests=60");
        List<SimCall> heavy =
                sim.batch(100, call -> call.with(CallOptions.defaults().tenant("heavy")));
        sim.time.advance(10.5);
        List<SimCall> light =
                sim.batch(5, call -> call.with(CallOptions.defaults().tenant("light")));
        sim.time.advance(10);
        assertThat(sent(light)).isEqualTo(5);
        assertThat(sent(heavy)).isEqualTo(16);
    }

    @Test
    void aNewerCallReplacesAWaitingOneAndKeysCancel() {
        Sim sim = new Sim("providers.p.per-model.requests=6");
        sim.call().start();
        CallOptions draft = CallOptions.defaults().key("draft é");
        SimCall older = sim.call().with(draft).start();
        SimCall otherTenant = sim.call().with(draft.tenant("b")).start();
        SimCall newer = sim.call().with(draft).start();
        assertThat(older.reason()).isEqualTo(Refusal.Reason.SUPERSEDED);
        assertThat(sim.limiter.api.cancel(draft)).isTrue();
        assertThat(sim.limiter.api.cancel(draft)).isFalse();
        sim.finish();
        assertThat(newer.reason()).isEqualTo(Refusal.Reason.CANCELLED);
        assertThat(sent(List.of(older, newer))).isZero();
        assertThat(otherTenant.succeeded()).isTrue();
    }

    @Test
    void smallCallsDoNotPassALargeOneAndOneAboveTheBucketGoesOnAFullOne() {
        Sim sim = new Sim().enforce(Dialect.OPENAI, Quota.perMinute(0, 6000).withFilled(0.1));
        sim.one();
        sim.one();
        SimCall large = sim.call()
                .set(call -> call.body = "{\"model\":\"m\",\"input\":\"" + "abc ".repeat(9000) + "\"}")
                .start();
        List<SimCall> small = sim.batch(5, call -> {});
        sim.finish();
        assertThat(large.succeeded()).isTrue();
        assertThat(large.sentAt.get(0))
                .isBetween(50.0, 60.0)
                .isLessThan(small.get(0).sentAt.get(0));
    }

    @Test
    void oneAccountsOrModelsTroubleStaysItsOwn() {
        Sim sim = new Sim().refusing(2, Fault.rateLimited(Duration.ofSeconds(30)));
        sim.time.advance(1);
        assertThat(sim.call().start().sentAt).isEmpty();
        assertThat(sim.call().key("key-b").start().sentAt).hasSize(1);
        assertThat(sim.call().set(call -> call.model = "other").start().sentAt).hasSize(1);
    }

    @Test
    void pooledKeysAndModelsAndRefreshedTokensShareOneScope() {
        Sim sim = new Sim(
                "providers.p.accounts[0].name=team",
                "providers.p.accounts[0].api-keys=k1,k2",
                "providers.p.models[0].name=big",
                "providers.p.models[0].members=gpt-4.1,llama3:8b");
        sim.call().key("k1").set(call -> call.model = "gpt-4.1").start();
        sim.call().key("k2").set(call -> call.model = "llama3:8b").start();
        Stream.of("ya29.one", "ya29.two")
                .forEach(token -> sim.call()
                        .key(token)
                        .set(call -> call.url = Sim.BASE + "/v1/projects/acme/locations/eu/models/g:generateContent")
                        .start());
        assertThat(sim.limiter.scopes())
                .extracting(scope -> scope.account() + "/" + scope.model())
                .containsExactlyInAnyOrder("team/big", "acme@eu/g");
    }

    @Test
    void nestedLimitsAreTakenTogetherOrNotAtAll() {
        Sim sim = new Sim(
                "providers.p.limits.requests=120",
                "providers.p.per-account.concurrent=3",
                "providers.p.models[0].name=slow",
                "providers.p.models[0].limits.requests=1");
        List<SimCall> slow = sim.batch(4, call -> call.model = "slow");
        List<SimCall> one = sim.batch(200, call -> call.model = "one");
        List<SimCall> two = sim.batch(200, call -> call.key("key-b").model = "two");
        sim.time.advance(50);
        assertThat(sent(slow)).isEqualTo(1);
        assertThat(sent(one) + sent(two)).isBetween(99L, 101L);
        assertThat(sent(one)).isCloseTo(sent(two), within(3L));
    }

    @Test
    void configuredLimitsAreCeilingsAndLongPeriodsAreWindows() {
        Sim sim = new Sim(
                        "providers.p.per-model.requests=60",
                        "providers.p.per-account.requests=100",
                        "providers.p.per-account.period=30m")
                .enforce(Dialect.OPENAI, Quota.perMinute(10_000, 0));
        List<SimCall> calls = sim.batch(150, call -> call.with(BATCH));
        sim.time.advance(59.5);
        assertThat(sent(calls)).isEqualTo(60);
        sim.time.advance(1700);
        assertThat(sent(calls)).isEqualTo(100);
        assertThat(sim.finish().lost()).isZero();
    }

    @ParameterizedTest
    @CsvSource({"0,0,900", "400,0,400", "0,500,500", "300,500,300"})
    void aHostRunsWhatItsClientsPoolCarriesUpToTheCeiling(int ceiling, int connections, long running) {
        Sim sim = ceiling == 0 ? new Sim() : new Sim("queue.max-per-host=" + ceiling);
        ConnectionPool pool = connections == 0 ? null : new ConnectionPool("pool", connections);
        List<SimCall> calls = sim.batch(
                900,
                call -> call.set(each -> each.latency = 500).set(each -> each.pool = pool).model =
                        "m" + sim.calls.size() % 7);
        sim.time.advance(60);
        assertThat(sent(calls)).isEqualTo(running);
        assertThat(sim.finish().lost()).isZero();
    }

    @Test
    void backgroundStreamsLeaveChatOnAnotherKeyAConnection() {
        Sim sim = new Sim();
        ConnectionPool pool = new ConnectionPool("pool", 500);
        sim.batch(900, call -> call.with(BATCH).set(each -> each.latency = 40).pool = pool);
        sim.time.advance(20);
        assertThat(sim.call()
                        .key("other")
                        .with(CHAT)
                        .set(call -> call.pool = pool)
                        .start()
                        .sentAt)
                .hasSize(1);
    }

    @Test
    void aShutdownLetsCallsWaitWhileItLastsAndRefusesTheRestAtOnce() {
        Sim sim = new Sim("providers.p.per-model.requests=6");
        sim.limiter.admission.closeIn(25);
        List<SimCall> calls = sim.batch(4, call -> {});
        assertThat(calls.get(3).reason()).isEqualTo(Refusal.Reason.SHUTDOWN);
        assertThat(sim.finish().lost()).isOne();
        sim.time.advance(60);
        assertThat(sim.one().succeeded()).isTrue();
    }

    @Test
    void anUnmarkedCallForAWebRequestGoesFirstAndKeepsANormalDeadline() {
        Sim sim = new Sim("providers.p.per-model.requests=1");
        List<SimCall> batch = sim.batch(3, call -> {});
        SimCall served;
        try (CallContext.Scope _ = CallContext.NONE.with(new WebRequest()).open()) {
            served = sim.call().start();
        }
        assertThat(sim.finish().lost()).isZero();
        assertThat(served.sentAt.get(0)).isLessThan(batch.get(1).sentAt.get(0));
    }

    @Test
    void anIdleScopeMakesRoomForANewOne() {
        Sim sim = new Sim("queue.max-scopes=2");
        IntStream.range(0, 50)
                .forEach(user -> sim.call()
                        .key("k" + user)
                        .set(call -> call.latency = 0)
                        .start()
                        .set(call -> sim.finish()));
        assertThat(sim.lost()).isZero();
        assertThat(sim.batch(3, call -> call.key("busy" + sim.calls.size())))
                .extracting(SimCall::reason)
                .containsExactly(null, null, Refusal.Reason.QUEUE_FULL);
    }

    @Test
    void aFullQueueRefusesBackgroundWorkFirst() {
        Sim sim = new Sim("queue.max-calls=3", "providers.p.per-model.requests=1");
        List<SimCall> batch = sim.batch(5, call -> call.with(BATCH));
        SimCall normal = sim.call().start();
        assertThat(batch)
                .extracting(SimCall::reason)
                .containsExactly(null, null, null, Refusal.Reason.QUEUE_FULL, Refusal.Reason.QUEUE_FULL);
        assertThat(normal.endings).isZero();
        Sim bytes = new Sim("queue.max-bytes=10KB", "providers.p.per-model.requests=1");
        assertThat(bytes.batch(4, call -> call.tokens = 1000))
                .extracting(SimCall::reason)
                .containsExactly(null, null, null, Refusal.Reason.QUEUE_FULL);
    }

    @Test
    void aBatchOf100000FitsTheDefaultsAndNeedsOneTimer() {
        Sim sim = new Sim("providers.p.per-model.requests=1000");
        sim.batch(100_000, call -> {});
        int secondsShare = 1000 / 60;
        assertThat(sim.limiter.controls.queueDepth(Priority.NORMAL)).isEqualTo(100_000 - secondsShare);
        // Admission's, and one for each request on its way.
        assertThat(sim.time.timers()).isEqualTo(1 + secondsShare);
    }

    @Test
    void tellsHowLongACallWouldWaitAndOnWhoseWord() {
        Sim sim = new Sim().enforce(Dialect.OPENAI, Quota.perMinute(0, 60_000).withFilled(0.1));
        CallSpec spec = CallSpec.of("p", "m").withApiKey("key-a").withTokens(36_000, 0);
        assertThat(sim.limiter.api.estimate(spec).source()).isEqualTo(TimeSource.UNKNOWN);
        sim.batch(2, call -> call.tokens = 1000);
        sim.finish();
        WaitEstimate estimate = sim.limiter.api.estimate(spec);
        assertThat(estimate)
                .extracting(WaitEstimate::cause, WaitEstimate::source)
                .containsExactly(WaitCause.TOKEN_BUDGET, TimeSource.PROVIDER);
        assertThat(sim.calls).hasSize(2);
        SimCall real = sim.call().set(call -> call.tokens = 36_000).start();
        sim.finish();
        assertThat(Ticker.seconds(estimate.duration())).isCloseTo(real.sentAt.get(0) - real.startedAt, within(1.0));
    }

    @Test
    void shutdownEndsWaitingCallsAndLetsRunningOnesFinish() {
        Sim sim = new Sim("providers.p.per-model.requests=1");
        List<SimCall> calls = sim.batch(3, call -> {});
        sim.limiter.admission.closeIn(0);
        assertThat(calls)
                .extracting(SimCall::reason)
                .containsExactly(null, Refusal.Reason.SHUTDOWN, Refusal.Reason.SHUTDOWN);
        sim.finish();
        assertThat(calls.get(0).succeeded()).isTrue();
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void aLongWaitIsLoggedOnceWithItsCause(CapturedOutput output) {
        Sim sim = new Sim("providers.p.per-model.requests=1");
        sim.batch(5, call -> {});
        sim.finish();
        assertThat(output.getOut()).containsOnlyOnce("have been waiting").contains("REQUEST_BUDGET");
    }

    @Test
    void replacingACallDoesNotStallScopesThatShareItsSlots() {
        Sim sim = new Sim("providers.p.per-account.concurrent=1");
        for (int round = 0; round < 3; round++) {
            for (int model = 0; model < 9; model++) {
                String name = "m" + model;
                sim.call()
                        .with(CallOptions.defaults().key(name))
                        .set(call -> call.set(each -> each.latency = 5).model = name)
                        .start();
                sim.time.advance(0.1);
            }
        }
        assertThat(sim.finish().end()).isLessThan(55);
    }

    @Test
    void aFullQueueGivesUpItsNewestCallAndNotARetry() {
        Sim sim = new Sim("queue.max-calls=3", "providers.p.per-model.concurrent=1")
                .script(Fault.rateLimited(Duration.ofSeconds(5)));
        List<SimCall> batch = sim.batch(4, call -> call.with(BATCH).latency = 10);
        sim.time.advance(1);
        sim.one();
        assertThat(batch).extracting(SimCall::reason).containsExactly(null, null, null, Refusal.Reason.QUEUE_FULL);
    }
}
