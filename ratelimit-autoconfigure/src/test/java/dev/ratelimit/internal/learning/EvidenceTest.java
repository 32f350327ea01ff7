package dev.ratelimit.internal.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import dev.ratelimit.testkit.Rule;
import java.io.IOException;
import java.net.ConnectException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** One answer is about one call, a belief is as narrow as its evidence, and beliefs expire. */
class EvidenceTest {

    private static final Fault BARE = Fault.of(429, "{\"error\":{\"message\":\"Try later.\"}}");
    private static final CallOptions CHAT = CallOptions.of(Priority.INTERACTIVE);

    private final Sim sim = new Sim();

    /** Eight calls a second, for so long. */
    private List<SimCall> traffic(double seconds, Consumer<SimCall> each) {
        return Stream.generate(() -> {
                    sim.time.advance(0.125);
                    return sim.call().set(each).start();
                })
                .limit((long) (8 * seconds))
                .toList();
    }

    private List<SimCall> traffic(double seconds) {
        return traffic(seconds, call -> {});
    }

    private static void goAtOnce(List<SimCall> calls) {
        assertThat(calls)
                .isNotEmpty()
                .allSatisfy(call -> assertThat(call.sentAt).first().isEqualTo(call.startedAt));
    }

    private void refusingUntil(double end, Fault fault) {
        sim.provider = call -> sim.time.now() < end ? SimCall.Answer.of(fault) : SimCall.Answer.ok(call.latency);
    }

    @Test
    void oneRequestThatIsAlwaysRefusedHoldsUpNoOther() {
        sim.provider = call -> call.tokens == 21
                ? SimCall.Answer.of(Fault.rateLimited(Duration.ofSeconds(20)))
                : SimCall.Answer.ok(0.5);
        sim.call().set(call -> call.tokens = 21).start();
        goAtOnce(traffic(120));
    }

    @Test
    void aPromptThatIsLargerThanTheQuotaFailsAtOnceAndAlone() {
        Fault refusal = Fault.of(429, """
                {"error":{"code":429,"status":"RESOURCE_EXHAUSTED","details":[
                {"violations":[{"quotaId":"InputTokensPerMinute","quotaValue":"10000"}]},{"retryDelay":"40s"}]}}""");
        sim.provider = call -> call.tokens > 10_000 ? SimCall.Answer.of(refusal) : SimCall.Answer.ok(0.5);
        List<SimCall> large = sim.batch(3, call -> call.tokens = 25_000);
        sim.batch(3, call -> call.tokens = 12_000);
        goAtOnce(traffic(30));
        assertThat(large).allSatisfy(call -> {
            assertThat(call.sentAt).hasSize(1);
            assertThat(call.outcome.diagnosis().kind()).isEqualTo(Diagnosis.Kind.TOO_LARGE);
        });
    }

    @Test
    void refusalsThatOnlyTheLargestRequestsGetHoldUpNoOther() {
        sim.provider = call -> call.tokens > 10_000 ? SimCall.Answer.of(BARE) : SimCall.Answer.ok(0.5);
        for (int round = 0; round < 4; round++) {
            traffic(5);
            sim.batch(3, call -> call.tokens = 15_000);
        }
        goAtOnce(traffic(30));
    }

    @Test
    void inputsThatKeepFailingOpenNoBreakerWhileOthersSucceed() {
        sim.provider = call -> call.tokens == 21 ? SimCall.Answer.of(Fault.serverError()) : SimCall.Answer.ok(0.5);
        sim.batch(1, call -> call.tokens = 21);
        traffic(20);
        sim.batch(7, call -> call.tokens = 21);
        goAtOnce(traffic(30));
    }

    @Test
    void anOutageLeavesNoLimitBehind() {
        traffic(10);
        refusingUntil(40, Fault.overloaded());
        traffic(25);
        assertThat(sim.limiter.scopes().getFirst().limits())
                .noneMatch(limit -> limit.source() == ScopeView.Source.LEARNED);
    }

    @Test
    void refusedStreamsOpenNoBreaker() {
        sim.provider = call -> sim.time.now() < 0.1
                ? SimCall.Answer.failing(new IOException("stream was reset: REFUSED_STREAM"))
                : SimCall.Answer.ok(0.5);
        sim.batch(20, _ -> {});
        goAtOnce(traffic(1));
        assertThat(sim.finish().lost()).isZero();
    }

    @Test
    void aLimitOnOutputSaysNothingOfAPromptsSize() {
        sim.script(
                Fault.of(429, "{\"error\":{\"message\":\"Over the rate limit of 8,000 output tokens per minute.\"}}"));
        SimCall call = sim.call().set(each -> each.tokens = 50_000).start();
        sim.finish();
        assertThat(call.succeeded()).isTrue();
    }

    @Test
    void aCallerThatIsAloneSitsOutAWindowEvenAfterRefusalsAtRandom() {
        for (int i = 0; i < 4; i++) {
            IntStream.range(0, 3 + i).forEach(_ -> sim.one());
            sim.script(BARE).one();
        }
        refusingUntil(sim.time.now() + 50, BARE);
        assertThat(sim.one().succeeded()).isTrue();
    }

    @ParameterizedTest
    @ValueSource(ints = {3, 30, 100})
    void fullSpeedIsBackWithinTwentySecondsOfAStormsEnd(int seconds) {
        traffic(10);
        refusingUntil(10 + seconds, BARE);
        traffic(seconds + 20);
        goAtOnce(traffic(60));
        assertThat(sim.finish().lost()).isZero();
    }

    @Test
    void oneFalseRefusalDoesNotSlowALaterBurst() {
        traffic(10);
        sim.script(BARE);
        traffic(20);
        goAtOnce(sim.batch(200, call -> {}));
    }

    @Test
    void refusalsAtRandomAreNoLimit() {
        for (int seed = 1; seed <= 5; seed++) {
            Job job = new Job(seed)
                    .provider("auto", Dialect.SILENT, Quota.unlimited().withShedding(0.11))
                    .latency(2, 5)
                    .batch(900, 40, call -> {});
            assertThat(job.run().overIdeal()).isLessThan(1.2);
            // One call in 60,000 is shed five times in a row, whoever sends it.
            assertThat(job.sim().calls)
                    .filteredOn(call -> !call.succeeded())
                    .hasSizeLessThan(2)
                    .allMatch(call -> call.sentAt.size() == 5);
        }
    }

    @Test
    void oneFalseHeaderIsProbedAndDropped() {
        sim.script(Fault.of(200, "{}")
                .withHeader("x-ratelimit-limit-requests", "1")
                .withHeader("x-ratelimit-remaining-requests", "0"));
        traffic(10, call -> call.with(CHAT));
        goAtOnce(traffic(60));
        assertThat(sim.finish().lost()).isZero();
    }

    @Test
    void oneFalseConcurrencyErrorCapsNothing() {
        sim.script(Fault.of(429, "{\"error\":{\"message\":\"Too many concurrent requests\"}}"));
        goAtOnce(traffic(30, call -> call.latency = 3));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {"402|Payment required", "400|The model out of credits does not exist"})
    void oneFalseBillingErrorCostsOneCall(int status, String message) {
        sim.batch(2000, call -> {});
        sim.time.advance(1);
        sim.script(Fault.of(status, "{\"error\":{\"message\":\"" + message + "\"}}"));
        assertThat(sim.finish().lost()).isOne();
    }

    @Test
    void aBatchThatStartsAfterATopUpWaitsForTheTest() {
        sim.refusing(3, Fault.noCredit()).time.advance(30);
        assertThat(sim.limiter.controls.blocked()).isOne();
        sim.batch(300, call -> {});
        assertThat(sim.finish().lost()).isZero();
    }

    @ParameterizedTest
    @CsvSource({"503,sick,key-a", "503,m,sick", "429,sick,key-a"})
    void oneSickModelOrKeyHoldsUpNoOther(int status, String model, String key) {
        Fault sick = Fault.of(status, "{\"error\":{\"message\":\"Temporarily rate-limited upstream\"}}");
        sim.provider = call -> call.tokens == 21 ? SimCall.Answer.of(sick) : SimCall.Answer.ok(0.5);
        sim.batch(200, call -> call.key(key).set(each -> each.tokens = 21).model = model);
        goAtOnce(traffic(100));
    }

    @Test
    void onlyAFailureToConnectSpeaksForTheHost() {
        sim.one();
        sim.provider = call -> SimCall.Answer.failing(new ConnectException());
        sim.batch(50, call -> {});
        sim.time.advance(0.9);
        assertThat(sim.call().key("other").start().sentAt).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"mistral", "auto"})
    void chatHasRoomBesideABatchOnAClockMinute(String type) {
        Sim windowed = new Sim("providers.p.type=" + type)
                .enforce(
                        type.equals("auto") ? Dialect.OPENAI : Dialect.MISTRAL,
                        Quota.perMinute(200, 0).onClockMinute());
        windowed.batch(600, call -> call.with(CallOptions.of(Priority.BACKGROUND)));
        for (int turn = 0; turn < 20; turn++) {
            windowed.time.advance(5);
            goAtOnce(List.of(windowed.call().with(CHAT).start()));
        }
        assertThat(windowed.finish().lost()).isZero();
        assertThat(windowed.end())
                .as("what chat did not need went to the batch")
                .isLessThan(43 + 2 * 60 + 10);
    }

    @Test
    void onePermitInManySecondsIsFound() {
        sim.enforce(
                        Dialect.SILENT,
                        Quota.unlimited()
                                .with(Rule.of(Rule.Counts.REQUESTS, Rule.Refill.BUCKET, 1, Duration.ofMillis(12_500))))
                .batch(10, call -> {});
        assertThat(sim.finish().lost()).isZero();
        assertThat(sim.end()).isLessThan(1.3 * 113);
    }

    @Test
    void callsWaitOutALongSpentWindowWithoutSpendingTheirAttempts() {
        refusingUntil(420, BARE);
        List<SimCall> calls = sim.batch(Sim.COLD_BURST + 50, call -> call.with(CallOptions.of(Priority.BACKGROUND)));
        assertThat(sim.finish().lost()).isZero();
        assertThat(calls).allMatch(call -> call.sentAt.size() <= 2);
        assertThat(sim.end()).isLessThan(440);
    }

    @Test
    void whenEverythingIsRefusedForHoursAllCallersHearTogether() {
        List<WaitCause> told = new ArrayList<>();
        sim.limiter.listeners.add(new RateLimitListener() {
            @Override
            public void onWait(Wait wait) {
                told.add(wait.cause());
            }
        });
        List<SimCall> calls = sim.always(BARE).batch(10, call -> {});
        sim.finish();
        assertThat(told).hasSizeGreaterThanOrEqualTo(10);
        // The one that was the latest probe has a backoff of its own to sit out.
        assertThat(calls).allMatch(call -> call.endedAt >= 299 && call.endedAt < 315);
        assertThat(calls).filteredOn(call -> call.endedAt > 302).hasSizeLessThanOrEqualTo(1);
        assertThat(sim.one().endedAt).as("a newcomer, after one more test").isLessThan(302 + 20);
    }

    @Test
    void whatIsReportedAsLeftMatchesTheProviderAfterADisorderlyBurst() {
        sim.enforce(Dialect.OPENAI, Quota.perMinute(1200, 0)).oneWay = () -> 0.01 + 0.3 * sim.random.nextDouble();
        sim.batch(300, call -> {});
        DoubleSupplier reported = () -> sim.limiter.scopes().get(0).limits().stream()
                .filter(limit -> limit.name().equals("requests"))
                .findFirst()
                .orElseThrow()
                .remaining();
        sim.finish();
        assertThat(reported.getAsDouble()).isCloseTo(900 + 20 * sim.end(), within(30.0));
        sim.time.advance(20);
        assertThat(reported.getAsDouble()).isEqualTo(1200);
    }

    @Test
    void theEndpointSaysWhatIsBelievedOnWhatEvidenceAndWhenThatIsTested() {
        sim.enforce(Dialect.SILENT, Quota.perMinute(600, 0).withBurstSeconds(5)).batch(2000, call -> {});
        sim.time.advance(60);
        assertThat(sim.limiter.scopes().get(0).limits())
                .filteredOn(limit -> limit.source() == ScopeView.Source.LEARNED)
                .singleElement()
                .satisfies(limit -> {
                    assertThat(limit.kind()).isEqualTo("bucket");
                    assertThat(limit.limit()).isCloseTo(600, within(12.0));
                    assertThat(limit.evidence()).matches("it explains \\d+ recent refusals");
                    assertThat(limit.nextTest())
                            .isBetween(
                                    sim.time.clock().instant(),
                                    sim.time.clock().instant().plusSeconds(20));
                });
    }

    @Test
    void aSmallOutputLimitIsUsedInFullWhenAnswersAreNotStreamed() {
        JobKind kind = JobKind.all().stream()
                .filter(each -> each.name().startsWith("small output"))
                .findFirst()
                .orElseThrow();
        IntStream.range(0, 5)
                .forEach(seed -> assertThat(kind.job(seed).run().overIdeal()).isLessThan(1.1));
    }

    @ParameterizedTest
    @ValueSource(strings = {"small tier", "nearly spent, slow answers"})
    void aColdBatchOvershootsByLittle(String name) {
        JobKind kind = JobKind.all().stream()
                .filter(each -> each.name().equals(name))
                .findFirst()
                .orElseThrow();
        for (int seed = 0; seed < 5; seed++) {
            Job.Result result = kind.job(seed).run();
            assertThat(result.overIdeal()).isLessThan(1.06);
            assertThat(result.refusedShare()).isLessThan(0.08);
        }
    }

    @Test
    void aStatedLimitAllowsItsShareOfASecondAtOnceAndTheNextKeyStartsFromThat() {
        sim.enforce(Dialect.OPENAI, Quota.perMinute(6000, 0)).one();
        goAtOnce(sim.batch(99, call -> {}));
        goAtOnce(sim.batch(30, call -> call.key("next")));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void keysWithEqualLimitsLoseNoCallWhetherOrNotTheyShareAQuota(boolean shared) {
        sim.enforce(Dialect.OPENAI, Quota.perMinute(300, 0));
        sim.batch(1200, call -> call.key("k" + sim.calls.size() % 2).account = shared ? "one" : null);

        assertThat(sim.finish().lost()).isZero();
        assertThat(sim.end()).isLessThan(1.06 * (shared ? 180 : 60));
    }

    @Test
    void aColdBatchUnderARoomyStatedRateRunsGentlyIntoACapOnRunningCalls() {
        sim.enforce(Dialect.ANTHROPIC, Quota.perMinute(6000, 0).withConcurrent(25)).oneWay = () -> 0.02;
        sim.batch(600, call -> call.latency = sim.between(0.3, 1.5));
        assertThat(sim.finish().lost()).isZero();
        assertThat(sim.refused).isLessThanOrEqualTo(12);
    }

    @Test
    void quickAnswersHandTheirPlaceInTheRampOn() {
        Sim quick = new Sim();
        quick.oneWay = () -> 0.001;
        List<SimCall> calls = quick.batch(3000, call -> call.latency = 0.005);
        quick.finish();
        // The doubling alone would take over two seconds.
        assertThat(calls).allMatch(call -> call.endedAt < 1);
    }

    @Test
    void chatIsNotLostToASlowLimitThatHasGone() {
        Sim slow = new Sim().enforce(Dialect.SILENT, Quota.perMinute(12, 0).withBurstSeconds(10));
        slow.batch(100, _ -> {});
        slow.finish();
        slow.provider = call -> SimCall.Answer.ok(call.latency);
        slow.batch(20, call -> call.with(CallOptions.of(Priority.INTERACTIVE)));
        assertThat(slow.finish().lost()).isZero();
    }
}
