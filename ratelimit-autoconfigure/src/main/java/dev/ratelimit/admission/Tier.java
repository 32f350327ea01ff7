package dev.ratelimit.admission;

import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.Limit;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** A budget and its slots at one level (model, account, provider or host), and the lanes that wait their turn for it. */
final class Tier {

    final Budget budget;
    final Slots slots;
    /** The first of these is served first; only it keeps a timer. */
    final TreeSet<Lane> waiting =
            new TreeSet<>(Comparator.<Lane>comparingDouble(lane -> lane.turn).thenComparingLong(lane -> lane.id));

    final Map<Limit, BudgetRateLimiter> limiters = new HashMap<>(2);
    /** The set of limits that {@link #limiters} was made for. */
    Limit @Nullable [] published;

    boolean slotsPublished;
    int lanes;
    double grantedAt;
    private WaitCause cause = WaitCause.CONCURRENCY;
    private int background;
    private double backgroundReadyAt;
    private final Admission admission;

    Tier(Admission admission, Budget budget) {
        this.admission = admission;
        this.budget = budget;
        this.slots = new Slots(admission, this);
    }

    @Nullable
    Brake brake(Lane lane, double[] cost, boolean urgent, double now) {
        if (!waiting.isEmpty() && waiting.first().turn < lane.turn) {
            return new Brake(cause, Double.POSITIVE_INFINITY, TimeSource.UNKNOWN, this, null);
        }
        Budget.Delay delay = budget.delay(cost, urgent, false, now);
        Brake brake = !slots.hasRoom(now)
                ? new Brake(WaitCause.CONCURRENCY, Double.POSITIVE_INFINITY, TimeSource.UNKNOWN, this, null)
                : delay == null ? null : Brake.of(delay, this);
        cause = brake == null ? cause : brake.cause();
        return brake;
    }

    /** What holds background work to its share, if anything does. */
    @Nullable
    Brake backgroundBrake(double share, double now) {
        if (background >= Math.max(1, Math.floor(budget.slotCap(now) * share))) {
            return new Brake(WaitCause.CONCURRENCY, Double.POSITIVE_INFINITY, TimeSource.UNKNOWN, null, null);
        }
        return backgroundReadyAt > now
                ? Brake.of(WaitCause.REQUEST_BUDGET, backgroundReadyAt - now, TimeSource.LOCAL_SCHEDULE)
                : null;
    }

    /** Lanes that only their background share of these slots holds back. */
    final Set<Lane> waitingForShare = new LinkedHashSet<>(2);

    void backgroundStarted(double[] cost, double share, double now) {
        background++;
        backgroundReadyAt = Math.max(backgroundReadyAt, now - 0.01) + budget.refillSeconds(cost) / share;
    }

    void backgroundEnded() {
        background--;
        waitingForShare.forEach(admission::touch);
        waitingForShare.clear();
    }

    void wake() {
        if (!waiting.isEmpty()) {
            admission.touch(waiting.first());
        }
    }
}
