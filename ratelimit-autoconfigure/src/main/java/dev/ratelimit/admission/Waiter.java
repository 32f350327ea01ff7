package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Demand;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One logical call as admission sees it. Its callbacks run outside the lock, and each wait ends in at most one. */
public abstract class Waiter {

    protected final Priority priority;
    protected final String tenant;
    protected final @Nullable String key;
    protected final Demand demand;
    final int bytes;
    protected final double deadline;

    /** Order of arrival, which a retry keeps. */
    long sequence;

    /** How often the provider has refused it for a rate. */
    int rateRefusals;

    /** The calls that ran beside it at its latest refusal, if that gave no reason: they may have been the reason. */
    int refusedBeside;

    boolean sentBefore;
    boolean withdrawn;
    boolean counted;
    double waitingSince;

    /** Its neighbours in the backlog. */
    @Nullable
    Waiter earlier;

    @Nullable
    Waiter later;

    /** Its places in queues, of which the first to be granted wins. Empty unless it waits. */
    List<Ticket> tickets = List.of();
    /** Budget that a store is deciding on, or has granted for later. */
    @Nullable
    Permit claimed;

    private double @Nullable [] waits;

    protected Waiter(
            Priority priority, String tenant, @Nullable String key, Demand demand, int bytes, double deadline) {
        this.priority = priority;
        this.tenant = tenant;
        this.key = key;
        this.demand = demand;
        this.bytes = bytes;
        this.deadline = deadline;
    }

    protected abstract void granted(Ticket ticket, Permit permit);

    /** One ticket cannot be served; all have left their queues. */
    protected abstract void refused(Ticket ticket, Refusal refusal);

    /** A ticket that asked to know met an open breaker; all have left their queues. */
    protected abstract void breakerOpen(Ticket ticket);

    /** Whether {@link #queued} is of interest. */
    protected abstract boolean listens();

    /** It could not go at once. {@code stated} is the wait in seconds, if the provider's own figures give it. */
    protected abstract void queued(Ticket ticket, WaitCause cause, @Nullable Double stated);

    /** Hands over the seconds of the wait that just ended, by {@link WaitCause}; null if there was none. */
    protected final double @Nullable [] drainWaits() {
        double[] drained = waits;
        waits = null;
        return drained;
    }

    final void waited(int cause, double seconds) {
        if (seconds > 0) {
            waits = waits == null ? new double[WaitCause.values().length] : waits;
            waits[cause] += seconds;
        }
    }
}
