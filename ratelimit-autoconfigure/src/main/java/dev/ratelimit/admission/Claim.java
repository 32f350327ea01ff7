package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.Cost;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.resilience.Registries;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A call that has been chosen to go, and whose permits are to be taken outside the lock.
 *
 * @param pool the connections that it holds one of, if they are bounded
 * @param paced whether the ramp had held it back
 */
record Claim(
        Waiter.Place place,
        ScopeState scope,
        @Nullable Tier pool,
        List<Registries.Step> steps,
        Cost cost,
        boolean test,
        boolean paced) {

    Request request() {
        return place.waiter().request();
    }

    /** Such a call takes no permits. */
    boolean isObserved() {
        return steps.isEmpty();
    }

    boolean isChat() {
        return request().terms().priority() == Priority.INTERACTIVE;
    }

    /** The scope's own entries always exist; those of the tiers around it only where they limit something. */
    static List<Registries.Step> steps(ScopeState scope) {
        List<Registries.Step> steps = new ArrayList<>(scope.path().size());
        for (Tier tier : scope.path()) {
            Budget budget = tier.budget();
            Set<Unit> units = EnumSet.noneOf(Unit.class);
            budget.limits().forEach(known -> units.add(known.unit()));
            steps.add(new Registries.Step(budget.name(), steps.isEmpty() || budget.slots() != Budget.UNCAPPED, units));
        }
        return steps;
    }
}
