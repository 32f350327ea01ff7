package dev.ratelimit.internal.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Moment;
import java.util.Collections;
import java.util.EnumMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One queue of calls, with what it waits for and since when. It exists while it has calls. */
final class WaitingLine {

    /** Between queues that want the same budget, each lower priority counts as having come this much later. */
    private static final double HANDICAP_SECONDS = 10;

    private final QueueKey key;
    private final long number;
    private final CallQueue calls = new CallQueue();
    private final Moment busySince;
    private final Map<Priority, Integer> patient = new EnumMap<>(Priority.class);
    private int leaving;
    private Moment headSince;
    private CauseClock clock;
    private QueueOrder.@Nullable Turn turn;
    private @Nullable Wait wait;
    private Moment wakeAt = Moment.NEVER;
    private boolean logged;

    WaitingLine(QueueKey key, long number, Moment now) {
        this.key = key;
        this.number = number;
        this.busySince = now;
        this.headSince = now;
        this.clock = new CauseClock(Waits.NONE, WaitCause.CONCURRENCY, now);
    }

    QueueKey key() {
        return key;
    }

    long number() {
        return number;
    }

    /** For reading only. */
    CallQueue calls() {
        return calls;
    }

    void add(Waiter.Place place, boolean back) {
        calls.add(place, clock, back);
        count(place, 1);
    }

    /** False if it was not here. */
    boolean remove(Waiter.Place place, boolean served, Moment now) {
        CallQueue.Entry entry = calls.remove(place, served);
        if (entry != null) {
            count(place, -1);
            headSince = served ? now : headSince;
            if (place.counts()) {
                place.waiter().queued(entry.clock(), clock, now);
            }
        }
        return entry != null;
    }

    private void count(Waiter.Place place, int change) {
        patient.merge(
                place.waiter().terms().patience(), change, (before, more) -> before + more == 0 ? null : before + more);
        leaving += place.target().onOutage() == Request.OnOutage.LEAVE ? change : 0;
    }

    /** The kinds of patience that its calls have. */
    Set<Priority> patience() {
        return Collections.unmodifiableSet(patient.keySet());
    }

    boolean hasCallsThatLeaveOnOutage() {
        return leaving > 0;
    }

    QueueOrder.Turn turnFor(Priority head) {
        boolean chat = calls.size(Priority.INTERACTIVE) > 0;
        double handicap = chat ? 0 : HANDICAP_SECONDS * head.ordinal();
        return new QueueOrder.Turn(headSince.plus(handicap), number, key, chat);
    }

    void waitFor(Wait next, Priority head, Moment lookAgain, Moment now) {
        wait = next;
        wakeAt = lookAgain;
        clock = clock.under(next.cause(), now);
        if (next.order() != null) {
            turn = turnFor(head);
            next.order().add(turn, next.cause(), next.caution());
        }
    }

    /** Gives up its turn, and returns the queue that is first there now. */
    @Nullable
    QueueKey stopWaiting() {
        QueueOrder order = wait == null ? null : wait.order();
        QueueOrder.Turn held = turn;
        turn = null;
        wakeAt = Moment.NEVER;
        if (order == null || held == null) {
            return null;
        }
        order.remove(held);
        return order.first();
    }

    /** What it waited for last. */
    @Nullable
    Wait lastWait() {
        return wait;
    }

    boolean waitsForCaution() {
        return wait != null && wait.caution();
    }

    TimeSource lastSource() {
        return wait == null || !wait.hasKnownEnd() ? TimeSource.UNKNOWN : wait.source();
    }

    WaitCause cause() {
        return clock.cause();
    }

    Moment wakeAt() {
        return wakeAt;
    }

    Moment busySince() {
        return busySince;
    }

    boolean isLogged() {
        return logged;
    }

    void logged() {
        logged = true;
    }
}
