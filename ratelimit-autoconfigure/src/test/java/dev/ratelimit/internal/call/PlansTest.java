package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CapPeriod;
import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.TenantLimits;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Caps from a resolver, which may change, be slow or fail. And a capped tenant holds up no other. */
class PlansTest {
    private TenantLimits plan = TenantLimits.NONE.requests(2, CapPeriod.DAY);
    private double resolverSeconds = 0.05;
    private int asked;

    private Sim sim(String... settings) {
        Sim sim = new Sim(settings);
        sim.limiter
                .engine
                .settings()
                .tenants()
                .resolveWith(
                        tenant -> {
                            asked++;
                            return Objects.requireNonNull(plan, "The database is down");
                        },
                        task -> sim.time.schedule(resolverSeconds, task));
        return sim;
    }

    private static List<SimCall> calls(Sim sim, String tenant, int count) {
        return sim.batch(count, call -> call.with(CallOptions.defaults().tenant(tenant)));
    }

    private static long sent(Sim sim, int count) {
        List<SimCall> calls = calls(sim, "ann", count);
        sim.finish();
        return calls.stream().filter(SimCall::succeeded).count();
    }

    @Test
    void theFirstCallsWaitForThePlanAndAnotherPlanKeepsWhatWasUsed() {
        Sim sim = sim();
        assertThat(sent(sim, 5)).isEqualTo(2);
        assertThat(asked).isEqualTo(1);

        plan = TenantLimits.NONE.requests(5, CapPeriod.MONTH);
        sim.time.advance(10);
        assertThat(sent(sim, 5)).isEqualTo(3);
    }

    @Test
    void anUpgradeReachesCallsThatWaitAlready() {
        plan = TenantLimits.NONE.requests(1, CapPeriod.of(Duration.ofMinutes(1)));
        Sim sim = sim();
        calls(sim, "ann", 20);
        sim.time.advance(13);
        plan = TenantLimits.NONE;

        assertThat(sim.finish().lost()).isZero();
        assertThat(sim.end()).isLessThan(23);
    }

    @Test
    void aResolverThatFailsLeavesTheLastAnswerOrTheConfiguration() {
        Sim sim = sim("per-tenant.requests=4", "per-tenant.period=day");
        assertThat(sent(sim, 1)).isEqualTo(1);
        plan = null;
        sim.time.advance(60);

        assertThat(sent(sim, 5)).isEqualTo(1);
        List<SimCall> newcomers = calls(sim, "bob", 5);
        sim.finish();
        assertThat(newcomers).filteredOn(SimCall::succeeded).hasSize(4);
    }

    @Test
    void aResolverThatHangsHoldsCallsUpOnlyOnce() {
        resolverSeconds = 1000;
        Sim sim = sim();
        assertThat(sent(sim, 3)).isEqualTo(3);
        assertThat(sim.end()).isLessThan(6);
        assertThat(calls(sim, "ann", 1).getFirst().sentAt).hasSize(1);
    }

    @Test
    void aTenantAtItsCapGivesWayWhenTheQueueIsFull() {
        Sim sim = new Sim(
                "tenants[0].name=greedy",
                "tenants[0].limits.requests=6",
                "providers.p.limits.requests=600",
                "queue.max-calls=100");
        List<SimCall> greedy = sim.batch(
                1000, call -> call.with(CallOptions.of(Priority.INTERACTIVE).tenant("greedy")));
        List<SimCall> others = sim.batch(
                100, call -> call.with(CallOptions.of(Priority.BACKGROUND).tenant("modest")));
        sim.finish();

        assertThat(others).allMatch(SimCall::succeeded);
        assertThat(greedy).allMatch(call -> call.succeeded() || call.reason() == Refusal.Reason.TENANT_LIMIT);
    }

    @Test
    void tenantsAtTheirCapsLeaveHalfOfTheWaitingWebThreads() {
        RequestThreads threads = new RequestThreads(100);
        ToLongFunction<String> held = tenant -> IntStream.range(0, 200)
                .filter(i -> threads.serve().startWaiting(tenant))
                .count();

        assertThat(held.applyAsLong("first")).isEqualTo(25);
        assertThat(held.applyAsLong("second")).isEqualTo(13);
        assertThat(IntStream.range(0, 50)
                        .mapToLong(i -> held.applyAsLong("further " + i))
                        .sum())
                .isEqualTo(12);
        assertThat(held.applyAsLong(null)).isEqualTo(50);
    }
}
