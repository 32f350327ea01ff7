package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.Allowance;
import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.Refusal;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.spring.RefusalAdvice;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.support.VirtualTicker;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.net.URI;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TenantCapsTest {

    private static SimCall of(Sim sim, String tenant) {
        return sim.call().with(CallOptions.defaults().tenant(tenant)).start();
    }

    private static List<Long> left(Sim sim, String tenant) {
        return sim.limiter.api.allowances(tenant).join().stream()
                .map(Allowance::remaining)
                .toList();
    }

    @Test
    void aShortCapMakesOnlyThatTenantWaitOverAllProviders() {
        Sim sim = new Sim(
                "per-tenant.requests=60",
                "providers.q.base-url=http://other.test",
                "tenants[0].name=Équipe 1",
                "tenants[0].limits.requests=120");
        List<SimCall> greedy = sim.batch(
                30,
                call -> call.with(CallOptions.defaults().tenant("greedy")).url =
                        (sim.calls.size() % 2 == 0 ? Sim.BASE : "http://other.test") + "/chat/completions");
        List<SimCall> named =
                sim.batch(30, call -> call.with(CallOptions.defaults().tenant("E\u0301quipe\u00a01")));
        sim.time.advance(5);
        assertThat(sim.limiter.controls.tenants(9, sim.limiter.engine.settings().tenants()::label))
                .extracting(Controls.TenantView::tenant)
                .hasSize(2)
                .contains("Équipe 1")
                .doesNotContain("greedy");
        assertThat(of(sim, "modest").sentAt).hasSize(1);
        assertThat(sim.batch(5, call -> {})).allMatch(call -> call.sentAt.size() == 1);
        assertThat(sim.finish().lost()).isZero();
        assertThat(greedy.get(29).sentAt.get(0)).isCloseTo(29, within(0.1));
        assertThat(named.get(29).sentAt.get(0)).isCloseTo(14, within(0.1));
        assertThat(sim.limiter
                        .meters
                        .find("ratelimit.wait")
                        .tag("cause", "tenant_limit")
                        .timers())
                .isNotEmpty();
        assertThat(sim.limiter.meters.getMeters())
                .noneMatch(meter -> meter.getId().toString().matches(".*(greedy|quipe|~tenant).*"));
    }

    @Test
    void aSpentLongCapRefusesAtOnceAndSaysWhenItIsBack() {
        Sim sim = new Sim("per-tenant.requests=6000", "per-tenant.also[0].requests=5", "per-tenant.also[0].period=1d");
        List<SimCall> calls = sim.batch(
                7, call -> call.with(CallOptions.of(Priority.BACKGROUND).tenant("<b>ann</b>\n")));
        assertThat(calls.subList(5, 7)).allSatisfy(call -> {
            assertThat(call.reason()).isEqualTo(Refusal.Reason.TENANT_LIMIT);
            assertThat(call.outcome.refusal().retryAt())
                    .isCloseTo(VirtualTicker.START.plus(Duration.ofDays(1)), within(1, ChronoUnit.SECONDS));
            assertThat(new RefusalAdvice(sim.time.clock())
                            .refused(new RateLimitException(call.outcome))
                            .getStatusCode()
                            .value())
                    .isEqualTo(429);
        });
        sim.time.advance(80_000);
        assertThat(sim.lost()).isEqualTo(2);
        assertThat(left(sim, "<b>ann</b>\n")).containsExactly(100L, 0L);
        sim.time.advance(7000);
        assertThat(of(sim, "<b>ann</b>\n").sentAt).hasSize(1);
    }

    @Test
    void tokensAreSettledFromUsageAndACallThatNeverRanCostsNone() {
        Sim sim = new Sim("per-tenant.tokens=10000", "per-tenant.requests=10", "per-tenant.period=1d")
                .enforce(Dialect.OPENAI, Quota.unlimited());
        sim.call()
                .with(CallOptions.defaults().tenant("ann"))
                .set(call -> call.tokens = 700)
                .set(call -> call.output = 50)
                .start();
        sim.finish().script(Fault.of(400, "{}"));
        of(sim, "ann");
        sim.finish().limiter.controls.pause(scope -> true, Duration.ofMinutes(1));
        of(sim, "ann").cancel();
        assertThat(left(sim, "ann")).containsExactly(8L, 9250L);
    }

    @Test
    void concurrentCallsAreCapped() {
        Sim sim = new Sim("per-tenant.concurrent=5");
        sim.batch(20, call -> call.with(CallOptions.of(Priority.BACKGROUND).tenant("ann")).latency = 10);
        assertThat(sim.finish().end()).isBetween(40.0, 41.0);
    }

    @Test
    void pressureOnTheScopesHandsNobodyAFreshAllowance() {
        Sim sim = new Sim("per-tenant.requests=1", "per-tenant.period=1d", "queue.max-scopes=20");
        for (boolean first : new boolean[] {true, false}) {
            for (int i = 0; i < 500; i++) {
                SimCall call = of(sim, "tenant " + i);
                sim.finish();
                assertThat(call.reason()).isEqualTo(first ? null : Refusal.Reason.TENANT_LIMIT);
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"3000, 3, 4", "100, 80, 84"})
    void aBurstPassesADaysTokensByAtMostOneAnswerAndLeavesNoneUnused(int output, int least, int most) {
        Sim sim = new Sim("per-tenant.tokens=10000", "per-tenant.period=1d").enforce(Dialect.OPENAI, Quota.unlimited());
        SimCall huge = sim.call()
                .with(CallOptions.defaults().tenant("ann"))
                .set(call -> call.tokens = 100_000)
                .start();
        sim.batch(
                200,
                call -> call.with(CallOptions.defaults().tenant("ann")).set(each -> each.outputCap = 4000).output =
                        output);
        assertThat(sim.finish().calls)
                .filteredOn(SimCall::succeeded)
                .hasSizeBetween(least, most)
                .doesNotContain(huge);
        assertThat(sim.calls).allMatch(call -> call.succeeded() || call.reason() == Refusal.Reason.TENANT_LIMIT);
        assertThat(sim.end()).isLessThan(60);
    }

    @Test
    void anAnswerThatNobodyReadsGivesItsTenantsSlotBack() {
        Sim sim = new Sim("per-tenant.concurrent=1");
        URI uri = URI.create(Sim.BASE + "/v1/files");
        sim.limiter
                .engine
                .call(
                        sim.limiter.engine.endpoints().find(uri),
                        new CallRequest(
                                "GET",
                                uri,
                                HeaderView.ofSingle(
                                        CallOptions.defaults().tenant("ann").headers()),
                                null,
                                false,
                                () -> true,
                                null,
                                false,
                                null))
                .start(new Call.Transport() {
                    @Override
                    public void send(Attempt attempt) {
                        attempt.head(200, HeaderView.NONE, 1);
                        attempt.decide(Attempt.Body.OPEN, () -> true);
                    }

                    @Override
                    public void giveUp(CallOutcome outcome) {}
                });
        SimCall next = of(sim, "ann");
        sim.finish();
        assertThat(next.sentAt).singleElement().satisfies(at -> assertThat(at).isCloseTo(120, within(2.0)));
    }
}
