package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Moment;
import java.util.List;

/** A copy of what one budget knows that other instances need, taken under the budgets' lock and written outside it. */
record Facts(
        List<LimitFacts> limits,
        Budget.Pause pause,
        Budget.Slots learnedSlots,
        int slots,
        int configuredSlots,
        Budget.Owed owed,
        Moment at) {

    /**
     * One limit.
     *
     * @param left before the calls that are being booked
     * @param keep what a batch leaves of it
     */
    record LimitFacts(KnownLimit known, double left, Moment resetsAt, double keep) {}

    /** Hands over what the budget owes the store. */
    static Facts take(Budget budget, Moment now) {
        budget.instances(1, now);
        List<LimitFacts> limits = budget.limits().stream()
                .map(known -> new LimitFacts(
                        known,
                        known.limit().left(now) + budget.claimed().in(known.unit()),
                        known.limit().resetsAt(now),
                        known.margin()
                                + Math.min(
                                        known.limit().capacity() / 2,
                                        budget.chat().reserve(known.unit(), 0, now))))
                .toList();
        return new Facts(
                limits,
                budget.pause(),
                budget.learnedSlots(),
                budget.slots(),
                budget.fixedSlots(),
                budget.handOverOwed(),
                now);
    }
}
