package dev.ratelimit.internal.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.resilience.Registries;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A call that has been chosen to go. Its cost and its slots are taken. Outside the lock, the application's Resilience4j
 * entries and the store may yet turn it back.
 *
 * @param pool the connections that it holds one of, if they are bounded
 * @param tenantCost what it has booked of its tenant's caps
 * @param paced whether the ramp had held it back
 */
record Claim(
        Waiter.Place place,
        ScopeState scope,
        @Nullable Tier pool,
        List<Registries.Step> steps,
        Cost cost,
        Cost tenantCost,
        boolean probe,
        boolean paced) {

    Request request() {
        return place.waiter().request();
    }

    @Nullable
    TenantAccount tenant() {
        return place.waiter().account();
    }

    /** Such a call takes no permits. */
    boolean isObserved() {
        return steps.isEmpty();
    }

    boolean isChat() {
        return request().terms().priority() == Priority.INTERACTIVE;
    }

    /** Takes its cost from every budget, or with -1 gives that back. */
    void charge(int sign, Moment now) {
        for (Tier tier : scope.path()) {
            tier.budget().charge(known -> true, cost.times(sign), now);
        }
        TenantAccount tenant = tenant();
        if (tenant != null) {
            tenant.tier().budget().charge(known -> true, tenantCost.times(sign), now);
        }
    }

    /** Until it is sent, the budgets note that its cost is in no log and no store. */
    void markUnsent(int sign) {
        scope.claimedProbes(probe ? sign : 0);
        scope.path().forEach(tier -> tier.budget().claim(cost.times(sign)));
        TenantAccount tenant = tenant();
        if (tenant != null) {
            tenant.tier().budget().claim(tenantCost.times(sign));
        }
    }

    /** The tiers in which it holds a slot until its attempt is over. */
    List<Tier> tiers() {
        TenantAccount tenant = tenant();
        return tenant == null
                ? scope.path()
                : Stream.concat(scope.path().stream(), Stream.of(tenant.tier())).toList();
    }

    /** The scope's own entries always exist; those of the tiers around it only where they limit something. */
    static List<Registries.Step> steps(ScopeState scope) {
        List<Registries.Step> steps = new ArrayList<>(scope.path().size() + 1);
        for (Tier tier : scope.path()) {
            Budget budget = tier.budget();
            Set<Unit> units = steps.isEmpty() ? EnumSet.of(Unit.REQUESTS) : EnumSet.noneOf(Unit.class);
            budget.limits().forEach(known -> units.add(known.unit()));
            steps.add(new Registries.Step(budget.name(), steps.isEmpty() || budget.slots() != Budget.UNCAPPED, units));
        }
        if (scope.spec().provider().isEmpty()) {
            // The provider has no tier then, but the application may have given it entries.
            steps.add(new Registries.Step(scope.spec().scope().provider(), false, Set.of()));
        }
        return steps;
    }
}
