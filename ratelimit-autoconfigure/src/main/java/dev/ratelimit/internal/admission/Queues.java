package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Priority;
import dev.ratelimit.internal.budget.Moment;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.NavigableSet;
import java.util.SequencedSet;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** Where waiting calls stand, asleep or in line, and which lines are due for another look. */
final class Queues {

    private final Scopes scopes;
    private final NavigableSet<Waiter.Place> asleep = new TreeSet<>(
            Comparator.<Waiter.Place, Moment>comparing(place -> place.target().notBefore())
                    .thenComparingLong(place -> place.waiter().request().call())
                    .thenComparingInt(place -> place.waiter().places().indexOf(place)));
    private final NavigableSet<WaitingLine> byWake =
            new TreeSet<>(Comparator.comparing(WaitingLine::wakeAt).thenComparingLong(WaitingLine::number));
    private final SequencedSet<WaitingLine> due = new LinkedHashSet<>();
    private long opened;

    Queues(Scopes scopes) {
        this.scopes = scopes;
    }

    /** Returns its line, or null if its time has not come. With {@code back} it had reached the head before. */
    @Nullable
    WaitingLine add(Waiter.Place place, boolean back, Moment now) {
        ScopeState scope = scopes.get(place.queue().scope());
        if (place.target().notBefore().isAfter(now)) {
            asleep.add(place);
            scope.asleep(1);
            return null;
        }
        WaitingLine line = scope.line(place.queue());
        if (line == null) {
            line = new WaitingLine(place.queue(), opened++, now);
            scope.add(line);
        }
        line.add(place, back);
        return line;
    }

    /** Takes the call out of every queue. {@code served} is the place that it is sent from, if it is. */
    void remove(Waiter waiter, Waiter.@Nullable Place served, Moment now) {
        waiter.places().forEach(place -> remove(place, place == served, now));
    }

    private void remove(Waiter.Place place, boolean served, Moment now) {
        ScopeState scope = scopes.get(place.queue().scope());
        WaitingLine line = scope.line(place.queue());
        if (line == null || !line.remove(place, served, now)) {
            rouse(place, now);
        } else if (line.calls().size() == 0) {
            stopWaiting(line);
            due.remove(line);
            scope.remove(line);
        } else {
            due.add(line);
        }
    }

    /** The place goes from the head of its queue to the head of another of its scope. */
    void move(Waiter.Place place, QueueKey other, Moment now) {
        remove(place, false, now);
        place.moveTo(other);
        due.add(requireNonNull(add(place, true, now)));
    }

    private void rouse(Waiter.Place place, Moment now) {
        if (asleep.remove(place)) {
            scopes.get(place.queue().scope()).asleep(-1);
            if (place.counts()) {
                place.waiter().slept(place.target().hintUntil(), now);
            }
        }
    }

    void waitFor(WaitingLine line, Wait wait, Priority head, Moment lookAgain, Moment now) {
        line.waitFor(wait, head, lookAgain, now);
        byWake.add(line);
        scopes.get(line.key().scope()).waitsFor(line, wait.cause());
    }

    /** Before another look at the line. Returns the queue that may now be first where it waited. */
    @Nullable
    QueueKey leaveTurn(WaitingLine line) {
        byWake.remove(line);
        return line.stopWaiting();
    }

    private void stopWaiting(WaitingLine line) {
        wake(leaveTurn(line));
    }

    void wake(@Nullable QueueKey key) {
        WaitingLine line = key == null ? null : scopes.get(key.scope()).line(key);
        if (line != null) {
            due.add(line);
        }
    }

    /** Something about the scope has changed. */
    void wake(ScopeState scope) {
        due.addAll(scope.lines());
        due.addAll(scope.linesPastTheirCaps());
    }

    /** Moves on the calls and lines whose time has come. */
    void wakeDue(Moment now) {
        while (!asleep.isEmpty() && !asleep.first().target().notBefore().isAfter(now)) {
            Waiter.Place place = asleep.first();
            rouse(place, now);
            due.add(requireNonNull(add(place, false, now)));
        }
        while (!byWake.isEmpty() && !byWake.first().wakeAt().isAfter(now)) {
            due.add(byWake.pollFirst());
        }
    }

    boolean hasDue() {
        return !due.isEmpty();
    }

    WaitingLine takeDue() {
        return due.removeFirst();
    }

    Moment nextWake() {
        return (asleep.isEmpty() ? Moment.NEVER : asleep.first().target().notBefore())
                .orEarlier(byWake.isEmpty() ? Moment.NEVER : byWake.first().wakeAt());
    }
}
