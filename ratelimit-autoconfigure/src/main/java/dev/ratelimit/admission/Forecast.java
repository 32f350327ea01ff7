package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.WaitEstimate;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.Charges;
import dev.ratelimit.budget.Demand;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Pause;
import java.time.Duration;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Tells how long a call would wait in one scope, and whether waiting is hopeless. */
final class Forecast {

    private final Lane lane;

    Forecast(Lane lane) {
        this.lane = lane;
    }

    /** The longest wait behind these calls; with {@code firm}, only a wait that is known. */
    @Nullable
    Brake wait(Demand demand, CallQueue.Ahead ahead, boolean firm, double now) {
        Charges charges = lane.budgets.get(0).charges();
        double[] cost = charges.cost(demand);
        double[] before = charges.cost(new Demand(ahead.meanTokens(), demand.outputCap()));
        for (int i = 0; i < before.length; i++) {
            before[i] *= ahead.calls();
        }
        Brake longest = lane.breaker.brake(now);
        for (Budget budget : lane.budgets) {
            Budget.Delay delay = budget.forecast(before, cost, firm, now);
            longest = Brake.longer(
                    Brake.longer(longest, Brake.of(budget.pause(), now)), delay == null ? null : Brake.of(delay, null));
        }
        return longest;
    }

    WaitEstimate estimate(Priority priority, String tenant, Demand demand, double now) {
        Brake brake = wait(demand, lane.room.queue.ahead(priority, tenant), false, now);
        if (brake == null && Arrays.stream(lane.path).anyMatch(tier -> !tier.slots.hasRoom(now))) {
            return new WaitEstimate(Duration.ZERO, WaitCause.CONCURRENCY, TimeSource.UNKNOWN);
        }
        return brake == null
                ? new WaitEstimate(Duration.ZERO, null, TimeSource.LOCAL_SCHEDULE)
                : new WaitEstimate(Ticker.duration(brake.seconds()), brake.cause(), brake.source());
    }

    /** The pause that lets nothing but probes through, if there is one. */
    @Nullable
    Pause block(double now) {
        Pause block = null;
        for (int i = 0; i < lane.budgets.size(); i++) {
            Pause pause = lane.budgets.get(i).pause();
            block = pause.remaining(now) > 0 && pause.isBlock() ? pause : block;
        }
        return block;
    }

    /** Why this ticket should not wait behind these calls; null if it should. */
    @Nullable
    Refusal refusal(Ticket ticket, CallQueue.Ahead ahead, double now) {
        Pause block = block(now);
        if (block != null && block.why() != Pause.Why.LONG_HINT) {
            return refusal(
                    block.why() == Pause.Why.BILLING ? Refusal.Reason.BILLING : Refusal.Reason.QUOTA,
                    Brake.of(block, now));
        }
        Waiter waiter = ticket.waiter;
        Brake known = wait(waiter.demand, ahead, true, now);
        if (known == null) {
            return null;
        }
        if (now + known.seconds() > waiter.deadline) {
            return refusal(Refusal.Reason.DEADLINE, known);
        }
        double patience = lane.admission.settings.patience(waiter.priority);
        // A long queue that moves is progress, so only the wait at its head counts.
        Brake own = known.seconds() > patience ? wait(waiter.demand, new CallQueue.Ahead(0, 0), true, now) : null;
        return own != null && own.seconds() > patience && own.cause() != WaitCause.OPERATOR
                ? refusal(Refusal.Reason.NO_PROGRESS, own)
                : null;
    }

    Refusal refusal(Refusal.Reason reason, @Nullable Brake brake) {
        return brake == null || brake.source() == TimeSource.UNKNOWN
                ? Refusal.of(reason)
                : new Refusal(
                        reason,
                        lane.admission.ticker.clock().instant().plus(Ticker.duration(brake.seconds())),
                        brake.source());
    }

    /** Whether a new call goes out as a probe, to see if a long wait that the provider imposed still holds. */
    boolean probes(Ticket ticket, boolean hopeless, double now) {
        Pause block = block(now);
        if (block != null) {
            return block.tryProbe(Double.NEGATIVE_INFINITY, now);
        }
        Budget model = lane.budgets.get(0);
        double[] cost = model.charges().cost(ticket.waiter.demand);
        Budget.Delay delay = hopeless && model.pause().remaining(now) == 0
                ? model.forecast(new double[cost.length], cost, true, now)
                : null;
        return delay != null
                && delay.limit().source() == Limit.Source.HEADER
                && delay.seconds() > Pause.LONGEST_SECONDS
                && model.pause().tryProbe(delay.limit().version(), now);
    }
}
