package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Budget;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a call that is refused again and again from spending its last attempts on finding the limit. The scope stands
 * still before it, twice as long each time, so that there is room even if the limit is lower than it seems.
 * Chat is never held up for it.
 */
final class Caution {

    private static final double LONGEST_SECONDS = 60;

    private Caution() {}

    static @Nullable Brake before(Ticket ticket, Lane lane, double now) {
        Waiter waiter = ticket.waiter;
        if (waiter.rateRefusals < 2 || waiter.priority == Priority.INTERACTIVE) {
            return null;
        }
        double latest = Math.min(
                Math.max(waiter.waitingSince, ticket.notBefore)
                        + Math.scalb(LONGEST_SECONDS, Math.min(2, waiter.rateRefusals - 2)),
                (waiter.waitingSince + waiter.deadline) / 2);
        boolean crowded = waiter.refusedBeside > 0
                && lane.answers.running() + lane.ledger.runningElsewhere() >= waiter.refusedBeside;
        Budget model = lane.budgets.get(0);
        double quiet = Math.scalb(model.refillSeconds(model.charges().cost(waiter.demand)), waiter.rateRefusals - 1);
        double until = crowded ? latest : Math.min(latest, lane.answers.spentAt() + Math.min(LONGEST_SECONDS, quiet));
        if (until <= now) {
            return null;
        }
        return crowded
                ? Brake.of(WaitCause.CONCURRENCY, until - now, TimeSource.UNKNOWN)
                : Brake.of(WaitCause.LOCAL_BACKOFF, until - now, TimeSource.LOCAL_SCHEDULE);
    }
}
