package dev.ratelimit.admission;

import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Cost;
import dev.ratelimit.budget.Demand;
import dev.ratelimit.budget.KnownLimit;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.Unit;
import java.util.OptionalDouble;
import java.util.stream.Stream;

/**
 * How a tenant's long caps differ from a provider's limits. They are exact, so a call books the most that it may use
 * and is settled afterwards, and one whose prompt has no room is refused at once.
 */
final class TenantRules {

    private TenantRules() {}

    /** A call that runs alone books no more than is left, so that the last of a cap can be used. */
    static Cost cost(ScopeState tenant, Demand demand, Moment now) {
        Cost usual = tenant.learner().costs().estimate(demand);
        OptionalDouble left = longTokenCaps(tenant)
                .mapToDouble(cap -> Math.floor(cap.left(now)))
                .min();
        double most = usual.input() + Math.max(usual.output(), demand.outputCap());
        double tokens = isRunning(tenant) ? most : Math.max(usual.input(), Math.min(most, left.orElse(most)));
        return left.isEmpty() ? usual : new Cost(usual.requests(), tokens, usual.input(), usual.output());
    }

    static boolean isTooLarge(ScopeState tenant, Cost cost) {
        return longTokenCaps(tenant).anyMatch(cap -> cost.input() > cap.capacity());
    }

    /** Whether running calls have booked tokens that they may yet give back. */
    static boolean awaitsSettlement(ScopeState tenant, Readiness.Wait spent) {
        return spent.cause() == WaitCause.TOKEN_BUDGET && isRunning(tenant);
    }

    private static boolean isRunning(ScopeState tenant) {
        return tenant.budget().running() + tenant.budget().claimed().requests() > 0;
    }

    private static Stream<Limit> longTokenCaps(ScopeState tenant) {
        return tenant.budget().limits().stream()
                .filter(known ->
                        known.unit() == Unit.TOKENS && known.windowSeconds() > KnownLimit.LONGEST_PACED_SECONDS)
                .map(KnownLimit::limit);
    }
}
