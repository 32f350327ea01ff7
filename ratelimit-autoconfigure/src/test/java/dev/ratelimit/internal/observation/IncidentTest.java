package dev.ratelimit.internal.observation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.Allowance;
import dev.ratelimit.CallOptions;
import dev.ratelimit.internal.admission.ConnectionPool;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What an operator is told in an incident and after it, and what the controls do. */
class IncidentTest {
    private final Sim sim = new Sim("per-tenant.requests=2", "per-tenant.period=day")
            .enforce(Dialect.OPENAI, Quota.perMinute(600, 0).withFilled(0.02));
    private final RateLimitsEndpoint endpoint = sim.limiter.endpoint();

    private Reports.Report report() {
        return endpoint.scopes(null, null, null);
    }

    private void steady(Sim on, int calls, double apart) {
        for (int i = 0; i < calls; i++) {
            on.call().start();
            on.time.advance(apart);
        }
    }

    private void assertState(State state, String words) {
        States.Summary filtered = endpoint.scopes(null, null, "another").summary();
        assertThat(filtered.state()).isEqualTo(state);
        assertThat(filtered.sentence()).contains(words);
        assertThat(sim.limiter.health().health().getDetails()).containsEntry("state", state);
        assertThat(sim.limiter.meters.get("ratelimit.scopes.state").gauges())
                .allMatch(gauge -> gauge.value()
                        == (state.name().equalsIgnoreCase(gauge.getId().getTag("state")) ? 1 : 0));
    }

    @ParameterizedTest
    @ValueSource(ints = {400, 401, 404, 501})
    void aModelThatFailsEveryCallIsFailingAndTheIncidentIsKept(int status) {
        Function<SimCall, SimCall.Answer> usual = sim.provider;
        steady(sim, 20, 1);
        assertState(State.FINE, "none was lost");

        steady(sim.always(Fault.of(status, "{}")), 30, 1);
        assertState(State.FAILING, "Failing: m at p. 30 calls were lost in the last minute.");
        assertThat(report().states().values())
                .singleElement()
                .asString()
                .contains("status " + status, "10 of its last 10 calls were lost");

        sim.provider = usual;
        steady(sim, 10, 1);
        assertState(State.FINE, "30 calls were lost");
        assertThat(report().incidents()).singleElement().satisfies(incident -> {
            assertThat(incident.lost()).isBetween(27L, 30L);
            assertThat(incident.cause()).contains("status " + status);
            assertThat(Duration.between(incident.start(), incident.end()).toSeconds())
                    .isBetween(27L, 36L);
        });
    }

    @Test
    void aModelThatAnswersNothingIsHangingEvenIfItsCallersLeave() {
        steady(sim, 5, 1);
        sim.queueing = (call, _) -> sim.time.schedule(4, call::cancel);
        steady(sim, 4, 5);

        assertState(State.HANGING, "Not answering: m at p.");
    }

    @Test
    void oldNewsIsMarkedAsOld() {
        steady(sim.always(Fault.noCredit()), 5, 2);
        assertState(State.FAILING, "Failing");
        sim.time.advance(70);

        assertState(State.FINE, "In trouble when last called: m at p.");
        assertThat(report().states().values())
                .singleElement()
                .asString()
                .contains("old=true", "When it was last called: The account has no credit.");
    }

    @Test
    void aTenantThatWasRefusedIsListedWithItsCapAndIsNoFailure() {
        sim.batch(5, call -> call.with(CallOptions.defaults().tenant("ann")));
        sim.finish();

        assertState(State.FINE, "none was lost");
        assertThat(report().tenants()).singleElement().satisfies(tenant -> {
            assertThat(tenant.tenant()).isNotEqualTo("ann");
            assertThat(tenant.allowances())
                    .extracting(Allowance::limit, Allowance::remaining)
                    .containsExactly(tuple(2L, 0L));
        });
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            pause   |       |   |      |    | "all": true
            resume  | p     |   | true |    | "all": true
            pause   | other |   |      |    | no such provider
            pause   | p     |   |      | 0s | duration
            resume  | p     |   |      | 5m | Only a pause
            observe | p     | m |      |    | whole provider
            reset   | p     | x |      |    | No key and model
            """)
    void aControlThatCannotActSaysSo(
            String action, String provider, String model, Boolean all, String duration, String reason) {
        sim.one();
        assertThatThrownBy(() -> endpoint.change(action, provider, null, model, all, duration))
                .hasMessageContaining(reason);
        assertThat(sim.one().succeeded()).isTrue();
    }

    @Test
    void aPauseCoversScopesThatAppearLaterUntilTheyAreResumed() {
        assertThat(endpoint.change("pause", "p", null, null, null, "10m").message())
                .contains("those that will are paused too");
        endpoint.change("resume", "p", null, "spared", null, null);
        SimCall held = sim.call().start();
        SimCall spared = sim.call().set(call -> call.model = "spared").start();
        sim.time.advance(60);

        assertState(State.PAUSED, "Paused: m at p. 1 call waits.");
        assertThat(report().pauses()).hasSize(1);
        assertThat(spared.succeeded()).isTrue();
        sim.finish();
        assertThat(held.sentAt.getFirst()).isCloseTo(600, within(1.0));
    }

    @Test
    void goingBackToObserveReleasesTheQueueAsThePoolAllowsAndKeepsItsRetries() {
        ConnectionPool pool = new ConnectionPool(this, 50);
        sim.batch(500, call -> call.pool = pool);
        sim.time.advance(5);
        assertState(State.WAITING, "calls wait.");
        sim.provider = call -> SimCall.Answer.ok(0.5);
        sim.script(Fault.serverError());

        endpoint.change("observe", "p", null, null, null, null);
        assertThat(sim.limiter.running()).isEqualTo(50);
        assertThat(sim.finish().lost()).isZero();
        assertThat(sim.end()).isLessThan(5 + 10 * 0.6);
        assertThatThrownBy(() -> endpoint.change("pause", "p", null, null, null, null))
                .hasMessageContaining("only observed");
    }

    @ParameterizedTest
    @ValueSource(strings = {"enforce", "observe"})
    void theCapacityReportNamesALimitThatRemovesTheWait(String mode) {
        Sim tight = new Sim("mode=" + mode)
                .enforce(Dialect.OPENAI, Quota.perMinute(600, 0).withFilled(0.1).withNeighbour(0.3));
        RateLimitsEndpoint own = tight.limiter.endpoint();
        steady(tight, 1800, 60.0 / 900);
        if (mode.equals("observe")) {
            assertThat(own.scopes(null, null, null).states().values())
                    .singleElement()
                    .asString()
                    .contains("would have waited for the limit of 600 requests in 60 s");
        }
        tight.finish();
        Capacity capacity = own.scopes(null, null, null).capacity().getFirst();

        assertThat(capacity.othersShare()).isCloseTo(0.3, within(0.1));
        assertThat(capacity.needs().getFirst().peak()).isCloseTo(900, within(5L));
        assertThat(capacity.text())
                .contains(
                        "against a limit of 600",
                        mode.equals("observe") ? "The provider refused" : "Calls waited for a limit",
                        "would have covered the peak");

        long needed = capacity.needs().getFirst().needed();
        Sim raised = new Sim()
                .enforce(
                        Dialect.OPENAI,
                        Quota.perMinute(needed, 0).withFilled(0.1).withNeighbour(180.0 / needed));
        steady(raised, 1800, 60.0 / 900);
        assertThat(raised.finish().calls).allMatch(call -> call.sentAt.getLast() - call.startedAt < 0.25);
    }
}
