package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.WaitCause;
import java.util.Comparator;
import java.util.List;
import java.util.TreeSet;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Holds one scope's tickets, whatever they wait for, and books each moment of their wait to one cause. */
final class WaitingRoom {

    private static final double RETRY_SHARE = 0.2;
    private static final double RECENT_SECONDS = 10;

    final CallQueue queue = new CallQueue();
    private final TreeSet<Ticket> asleep = new TreeSet<>(by(ticket -> ticket.notBefore));
    private final TreeSet<Ticket> throttled = new TreeSet<>(Comparator.comparing(Ticket::priority)
            .thenComparingDouble(ticket -> ticket.notBefore)
            .thenComparingLong(Ticket::sequence));
    private final TreeSet<Ticket> byDeadline = new TreeSet<>(by(ticket -> ticket.waiter.deadline));

    private CauseClock clock = CauseClock.START;
    private double retryCredit = RECENT_SECONDS;
    private double creditAt;
    private final int[] awake = new int[Priority.values().length];
    private final double[] awakeSince = new double[Priority.values().length];
    private int leavers;
    private boolean holding;

    private static Comparator<Ticket> by(ToDoubleFunction<Ticket> key) {
        return Comparator.comparingDouble(key).thenComparingLong(Ticket::sequence);
    }

    void add(Ticket ticket, double now) {
        byDeadline.add(ticket);
        leavers += ticket.leavesOnBreaker ? 1 : 0;
        place(ticket, ticket.notBefore > now ? Ticket.State.ASLEEP : awakeState(ticket), now);
    }

    void remove(Ticket ticket, double now) {
        if (ticket.state != Ticket.State.OUT) {
            byDeadline.remove(ticket);
            leavers -= ticket.leavesOnBreaker ? 1 : 0;
            place(ticket, Ticket.State.OUT, now);
        }
    }

    private static Ticket.State awakeState(Ticket ticket) {
        return ticket.afterFailure ? Ticket.State.THROTTLED : Ticket.State.QUEUED;
    }

    private void place(Ticket ticket, Ticket.State state, double now) {
        // A call that stands in several queues still waits only once.
        boolean counts = ticket.waiter.tickets.get(0) == ticket;
        if (counts && ticket.state != Ticket.State.OUT) {
            book(ticket, now);
        }
        switch (ticket.state) {
            case ASLEEP -> asleep.remove(ticket);
            case THROTTLED -> throttled.remove(ticket);
            case QUEUED -> queue.remove(ticket);
            case OUT -> {}
        }
        int rank = ticket.priority().ordinal();
        boolean wasAwake = ticket.state.compareTo(Ticket.State.ASLEEP) > 0;
        awakeSince[rank] = awake[rank] == 0 ? now : awakeSince[rank];
        awake[rank] += (state.compareTo(Ticket.State.ASLEEP) > 0 ? 1 : 0) - (wasAwake ? 1 : 0);
        ticket.state = state;
        ticket.since = now;
        ticket.clock = counts && state == Ticket.State.QUEUED ? clock : null;
        switch (state) {
            case ASLEEP -> asleep.add(ticket);
            case THROTTLED -> throttled.add(ticket);
            case QUEUED -> queue.add(ticket);
            case OUT -> {}
        }
    }

    private void book(Ticket ticket, double now) {
        CauseClock then = ticket.clock;
        if (then == null) {
            double hinted = Math.max(0, Math.min(now, ticket.hintUntil) - ticket.since);
            WaitCause rest = holding && ticket.state == Ticket.State.THROTTLED
                    ? WaitCause.OPEN_BREAKER
                    : WaitCause.LOCAL_BACKOFF;
            ticket.waiter.waited(WaitCause.SERVER_HINT.ordinal(), hinted);
            ticket.waiter.waited(rest.ordinal(), now - ticket.since - hinted);
            return;
        }
        for (int i = 0; i < clock.before().length; i++) {
            ticket.waiter.waited(i, clock.read(i, now) - then.read(i, ticket.since));
        }
    }

    void cause(WaitCause next, double now) {
        clock = clock.under(next, now);
    }

    WaitCause cause() {
        return clock.cause();
    }

    /**
     * Moves on the tickets whose time has come, as far as the retry budget goes. In an outage retries stand back,
     * so that probing neither uses up one call's attempts nor depends on a call that fails by itself.
     */
    void wake(boolean outage, double now) {
        for (Ticket head = outage ? queue.next(Priority.values().length) : null;
                head != null && head.afterFailure;
                head = queue.next(Priority.values().length)) {

            place(head, Ticket.State.THROTTLED, now);
        }
        holding = outage;
        // Nor do they save up credit, which would open the breaker again as soon as it closed.
        retryCredit = outage ? Math.min(1, credit(0, now)) : retryCredit;
        while (!asleep.isEmpty() && asleep.first().notBefore <= now) {
            place(asleep.first(), awakeState(asleep.first()), now);
        }
        while (!throttled.isEmpty() && !standsBack() && credit(0, now) >= 1) {
            retryCredit--;
            place(throttled.first(), Ticket.State.QUEUED, now);
        }
    }

    private boolean standsBack() {
        return holding && !queue.isEmpty();
    }

    /** Fresh traffic earns retries their share. */
    void sentFirstAttempt(double now) {
        credit(RETRY_SHARE, now);
    }

    /** A retry that succeeded multiplied nothing, so it is given back with interest and a backlog clears quickly. */
    void retrySucceeded(double now) {
        credit(1 + RETRY_SHARE, now);
    }

    /** Credit grows by one a second up to ten, and what traffic added beyond that fades. */
    private double credit(double earned, double now) {
        double elapsed = now - creditAt;
        creditAt = now;
        retryCredit = earned
                + (retryCredit < RECENT_SECONDS
                        ? Math.min(RECENT_SECONDS, retryCredit + elapsed)
                        : RECENT_SECONDS + (retryCredit - RECENT_SECONDS) / (1 + elapsed / RECENT_SECONDS));
        return retryCredit;
    }

    @Nullable
    Ticket overdue(double now) {
        return !byDeadline.isEmpty() && byDeadline.first().waiter.deadline <= now ? byDeadline.first() : null;
    }

    /** When the next ticket wakes, gets retry budget or runs out of time. */
    double nextEvent(double now) {
        double at = byDeadline.isEmpty() ? Double.POSITIVE_INFINITY : byDeadline.first().waiter.deadline;
        at = asleep.isEmpty() ? at : Math.min(at, asleep.first().notBefore);
        return throttled.isEmpty() || standsBack() ? at : Math.min(at, now + 1 - credit(0, now));
    }

    List<Ticket> all() {
        return List.copyOf(byDeadline);
    }

    /** Since when this priority has had tickets that are awake; infinite if it has none. */
    double awakeSince(Priority priority) {
        return awake[priority.ordinal()] == 0 ? Double.POSITIVE_INFINITY : awakeSince[priority.ordinal()];
    }

    /** Those that wait for the scope to advance, and not for a time of their own. */
    List<Ticket> awake(Priority priority) {
        return Stream.concat(
                        queue.tickets(priority).stream(),
                        throttled.stream().filter(ticket -> ticket.priority() == priority))
                .toList();
    }

    List<Ticket> leavingOnBreaker() {
        return leavers == 0
                ? List.of()
                : byDeadline.stream().filter(ticket -> ticket.leavesOnBreaker).toList();
    }

    int size() {
        return byDeadline.size();
    }

    int backingOff() {
        return asleep.size() + throttled.size();
    }
}
