package dev.ratelimit.internal.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.resilience.Registries;
import dev.ratelimit.internal.usage.Reservation;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A call that has been chosen to go. Its cost and its slots are taken. Outside the lock, the application's Resilience4j
 * entries and the store may yet turn it back.
 *
 * @param pool the connections that it holds one of, if they are bounded
 * @param reservation what it holds of its caps
 * @param at milliseconds since the epoch, which tell the periods that it counts in
 * @param paced whether the ramp had held it back
 */
record Claim(
        Waiter.Place place,
        ScopeState scope,
        @Nullable Tier pool,
        List<Registries.Step> steps,
        Cost cost,
        Reservation reservation,
        long at,
        boolean probe,
        boolean paced) {

    Request request() {
        return place.waiter().request();
    }

    List<TenantAccount> accounts() {
        return place.waiter().accounts();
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
    }

    /** Until it is sent, the budgets note that its cost is in no log and no store. */
    void markUnsent(int sign) {
        scope.claimedProbes(probe ? sign : 0);
        scope.path().forEach(tier -> tier.budget().claim(cost.times(sign)));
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
