package dev.ratelimit.internal.admission;

import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.ProbeSchedule;
import org.jspecify.annotations.Nullable;

/**
 * The requests that clients with event loops have been given and have not sent yet.
 *
 * <p>When a client's event loops are short of CPU, more requests only lengthen their queues. There chat cannot go first, and
 * the refusals that would stop a batch lie unread. So other calls wait with us while the loops are behind. A request that
 * only waits for a connection keeps no loop busy, and holds nothing back.
 */
final class ClientBacklog {

    /** A loop that takes longer to get to a task is behind. */
    private static final double LAG_SECONDS = 0.02;

    /** Enough to keep every loop of a small machine at work. */
    private static final int LEAST_UNSENT = 16;

    /** The bound doubles this often while no loop is behind, so it is soon gone. */
    private static final double DOUBLING_SECONDS = 0.25;

    private final QueueOrder order = new QueueOrder();
    private int unsent;

    /** Since when a task of ours has been waiting in a loop. */
    private Moment checkedAt = Moment.NEVER;

    private Moment behindAt = Moment.LONG_AGO;

    /**
     * A request that was slow to leave has waited for the network or for its loop, and only in the second case does a task
     * wait too. True if one is now to be handed to that loop, to call {@link #checkAgain}.
     */
    boolean startCheck(double leavingSeconds, Moment now) {
        boolean starts = leavingSeconds > LAG_SECONDS && !isChecking(now);
        checkedAt = starts ? now : checkedAt;
        return starts;
    }

    /** The task has run. True if that was late, and it is to be handed to the loop once more. */
    boolean checkAgain(Moment now) {
        boolean late = isLate(now);
        behindAt = late ? now : behindAt;
        checkedAt = late ? now : Moment.NEVER;
        return late;
    }

    /** A loop that is stuck for longer must not keep the others idle. */
    private boolean isChecking(Moment now) {
        return !checkedAt.isAfter(now) && now.since(checkedAt) < ProbeSchedule.FRESH_SECONDS;
    }

    private boolean isLate(Moment now) {
        return isChecking(now) && now.since(checkedAt) > LAG_SECONDS;
    }

    void add(QueueKey from) {
        unsent += isOnEventLoops(from) ? 1 : 0;
    }

    /** Returns the queue whose turn it now is. */
    @Nullable
    QueueKey remove(QueueKey from, Moment now) {
        unsent -= isOnEventLoops(from) ? 1 : 0;
        order.served(now);
        return order.first();
    }

    @Nullable
    Wait readyAt(QueueOrder.Turn turn, Moment now) {
        if (!isOnEventLoops(turn.queue())) {
            return null;
        }
        if (order.isBefore(turn)) {
            return Wait.behind(order);
        }
        if (unsent < LEAST_UNSENT) {
            return null;
        }
        double doublings = Math.log((unsent + 1.0) / LEAST_UNSENT) / Math.log(2);
        Moment at = (isLate(now) ? now : behindAt).plus(doublings * DOUBLING_SECONDS);
        return at.isAfter(now)
                ? Wait.until(WaitCause.CONCURRENCY, at, TimeSource.LOCAL_SCHEDULE)
                        .in(order)
                        .asCaution()
                : null;
    }

    private static boolean isOnEventLoops(QueueKey queue) {
        return queue.pool() != null && queue.pool().onEventLoops();
    }
}
