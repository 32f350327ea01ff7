package dev.ratelimit.internal.retry;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.TimeSource;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.support.VirtualTicker;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Retries and deadlines, on a virtual clock. */
class RetryTest {

    private static final Fault BARE_429 = Fault.of(429, "");

    private final Sim sim = new Sim();

    @ParameterizedTest
    @CsvSource({"429,7", "503,7", "429,'Mon, 01 Mar 2027 10:00:24 GMT'"})
    void aHintIsAFloor(int status, String hint) {
        SimCall call = sim.script(Fault.of(status, "")
                        .withHeader("Retry-After", hint)
                        .withHeader("Date", "Mon, 01 Mar 2027 10:00:17 GMT"))
                .one();
        assertThat(call.succeeded()).isTrue();
        assertThat(call.gap(1)).isBetween(7.04, 8.0);
        assertThat(sim.limiter
                        .meters
                        .get("ratelimit.wait")
                        .tag("cause", "server_hint")
                        .timer()
                        .totalTime(TimeUnit.SECONDS))
                .isCloseTo(7, within(0.001));
    }

    @ParameterizedTest
    @ValueSource(strings = {"Mon, 99 Mar 2027", "-1", "0", "99999999999", ""})
    void aBadHintMeansTheDefaultBackoff(String hint) {
        SimCall call = sim.script(BARE_429.withHeader("Retry-After", hint)).one();
        assertThat(call.succeeded()).isTrue();
        assertThat(call.gap(1)).isBetween(0.5, 1.6);
    }

    @Test
    void serverErrorsBackOffByDoublingAndEndWithTheLastResponse() {
        SimCall call = sim.always(Fault.serverError()).one();
        assertThat(call.sentAt).hasSize(5);
        IntStream.range(1, 5).forEach(i -> assertThat(call.gap(i)).isBetween(0.25 * (1 << i), 0.75 * (1 << i) + 0.1));
        assertThat(call.outcome)
                .extracting(
                        CallOutcome::result,
                        CallOutcome::attempts,
                        outcome -> outcome.diagnosis().status())
                .containsExactly(CallOutcome.Result.FAILED, 5, 500);
    }

    @Test
    void theLastAttemptAfterBare429sOutlastsAMinute() {
        SimCall call = sim.always(BARE_429).one();
        assertThat(call.sentAt).hasSize(5);
        assertThat(call.sentAt.get(4)).isBetween(60.0, 70.0);
    }

    @Test
    void manyRefusedCallsDoNotComeBackTogether() {
        sim.provider = call -> call.sentAt.size() == 1 && sim.time.now() < 5
                ? new SimCall.Answer(Fault.rateLimited(Duration.ofSeconds(10)), 3, null)
                : SimCall.Answer.ok(0.1);
        List<SimCall> calls = sim.batch(300, call -> {});
        sim.finish();
        assertThat(sim.lost()).isZero();
        assertThat(calls).allSatisfy(call -> assertThat(call.gap(1)).isGreaterThan(13));
        double first =
                calls.stream().mapToDouble(call -> call.sentAt.get(1)).min().orElseThrow();
        assertThat(calls.stream().filter(call -> call.sentAt.get(1) < first + 0.25))
                .hasSizeLessThan(60);
    }

    @Test
    void aCallCancelledDuringBackoffIsNotSentAgain() {
        SimCall call =
                sim.script(Fault.rateLimited(Duration.ofSeconds(3))).call().start();
        sim.time.advance(0.2);
        call.cancel();
        assertThat(sim.limiter.controls.queueDepth(Priority.NORMAL)).isZero();
        sim.time.advance(60);
        assertThat(call.sentAt).hasSize(1);
    }

    @Test
    void aHintPastTheDeadlineEndsTheCallAtOnceWithTheProvidersTime() {
        SimCall call = sim.refusing(1, Fault.rateLimited(Duration.ofSeconds(40)))
                .script(Fault.rateLimited(Duration.ofSeconds(40)))
                .call()
                .with(CallOptions.of(Priority.INTERACTIVE))
                .start();
        sim.finish();
        assertThat(call.endedAt).isLessThan(0.1);
        assertThat(call.status).isEqualTo(429);
        SimCall next = sim.call()
                .with(CallOptions.defaults().deadline(Duration.ofSeconds(5)))
                .start();
        assertThat(next.sentAt).isEmpty();
        assertThat(List.of(call, next)).allSatisfy(each -> {
            assertThat(each.outcome.refusal())
                    .extracting(Refusal::reason, Refusal::source)
                    .containsExactly(Refusal.Reason.DEADLINE, TimeSource.PROVIDER);
            assertThat(each.outcome.refusal().retryAt())
                    .isCloseTo(VirtualTicker.START.plusSeconds(40), within(100, ChronoUnit.MILLIS));
        });
        assertThat(CallOutcome.fromHeader(call.outcome.toHeader())).contains(call.outcome);
        assertThat(next.outcome.refusal().userMessage(VirtualTicker.START)).endsWith("in less than a minute.");
    }

    @Test
    void aDeadlineNeverCutsAnAnswer() {
        SimCall call = sim.call()
                .with(CallOptions.of(Priority.INTERACTIVE))
                .set(slow -> slow.latency = 200)
                .start();
        sim.finish();
        assertThat(call.succeeded()).isTrue();
    }

    @ParameterizedTest
    @CsvSource({
        "POST,/v1/chat/completions,500,2",
        "POST,/v1/batches,500,1",
        "POST,/v1/batches,429,2",
        "POST,/v1/batches,503,2",
        "POST,/v1/chat/completions,504,1",
        "POST,/v1/chat/completions,0,1",
        "POST,/v1/batches,-1,2",
        "GET,/v1/batches/1,0,2",
        "GET,/v1/batches/1,504,2",
        "POST,/v1/search,0,2",
        "POST,/v1/chat/completions,400,1",
        "POST,/v1/chat/completions,401,1",
        "POST,/v1/chat/completions,402,1",
        "POST,/v1/chat/completions,413,1"
    })
    void retriesOnlyWhatIsSafe(String method, String path, int status, int sends) {
        Sim optedIn = new Sim("providers.p.repeatable-paths=/search");
        optedIn.provider = call -> call.sentAt.size() > 1
                ? SimCall.Answer.ok(0)
                : status > 0
                        ? SimCall.Answer.of(Fault.of(status, ""))
                        : SimCall.Answer.failing(
                                status == 0
                                        ? new SocketTimeoutException("Read timed out")
                                        : new ConnectException("Connection refused: "
                                                + URI.create(Sim.BASE).getHost() + ":80"));
        SimCall call = optedIn.call()
                .set(each -> {
                    each.method = method;
                    each.url = Sim.BASE + path;
                })
                .start();
        optedIn.finish();
        assertThat(call.sentAt).hasSize(sends);
    }

    @Test
    void aRequestLargerThanTheLimitPausesNobody() {
        assertThat(sim.script(Fault.of(429, "{\"error\":{\"message\":\"TPM: Limit 100, Requested 900\"}}"))
                        .one()
                        .sentAt)
                .hasSize(1);
        sim.time.advance(0.1);
        assertThat(sim.call().start().sentAt).hasSize(1);
    }

    @Test
    void aLongBatchOnASmallTierLosesNothing() {
        sim.enforce(Dialect.OPENAI, Quota.perMinute(20, 0)).batch(2000, call -> call.latency = 3);
        sim.finish();
        assertThat(sim.lost()).isZero();
        assertThat(sim.refusedLater).isZero();
        assertThat(sim.end()).isLessThan(1.01 * 1980 * 3);
    }

    @ParameterizedTest
    @CsvSource({"409,CONCURRENT_MODIFICATION", "402,card_declined", "400,insufficient_funds"})
    void onAnApiThatRunsNoModelAnErrorsWordsMeanNothing(int status, String code) {
        sim.always(Fault.of(status, "{\"error\":{\"code\":\"" + code + "\"}}"));
        for (int i = 0; i < 4; i++) {
            SimCall call = sim.call()
                    .set(each -> each.url = Sim.BASE + "/v1/charges")
                    .set(each -> each.body = "{\"amount\":5}")
                    .start();
            sim.finish();
            assertThat(call.sentAt).hasSize(1);
            assertThat(call.outcome.diagnosis().kind()).isEqualTo(Diagnosis.Kind.PERMANENT);
        }
    }

    @ParameterizedTest
    @CsvSource({"429,2", "500,1", "502,1", "503,1", "0,1"})
    void aGenerationWithEffectsIsRepeatedOnlyAfterARefusal(int status, int sends) {
        sim.provider = call -> call.sentAt.size() > 1
                ? SimCall.Answer.ok(0)
                : status > 0
                        ? SimCall.Answer.of(Fault.of(status, ""))
                        : SimCall.Answer.failing(new IOException("reset"));
        SimCall call = sim.call()
                .set(each -> each.body = "{\"model\":\"m\",\"mcp_servers\":[{\"url\":\"u\"}]}")
                .start();
        sim.finish();
        assertThat(call.sentAt).hasSize(sends);
    }
}
