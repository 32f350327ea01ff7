package dev.ratelimit.internal.learning;

import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Moment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** A scope's recent attempts in the order of sending. Old ones are joined, so it covers a long time in bounded space. */
final class AttemptLog {

    /** Twice the longest window that is looked for. */
    static final double KEEP_SECONDS = 1200;

    /** Ended attempts that are kept while nothing needs their exact times, and while something does. */
    private static final int COARSE = 64;

    private static final int FINE = 768;

    private List<Sent> attempts = new ArrayList<>(0);
    private long numbers;

    private int running;
    private int unsent;
    private Cost unsentCost = Cost.NONE;
    private long forgotten;
    private Moment lastRefused = Moment.LONG_AGO;

    Sent add(long call, Moment at, Demand demand, Cost cost) {
        Sent sent = Sent.pending(++numbers, call, at, demand, cost);
        attempts.add(sent);
        running++;
        return sent;
    }

    /** Takes a running attempt out again, since it has not reached the wire after all. */
    void remove(Sent sent) {
        attempts.remove(indexOf(sent));
        running--;
    }

    /** Counts an attempt that waits inside the client in, or with -1 out. It has a cost, but no time yet. */
    void countUnsent(int sign, Cost cost) {
        unsent += sign;
        unsentCost = unsent == 0 ? Cost.NONE : unsentCost.plus(cost.times(sign));
    }

    /** Takes the cost of those attempts from a limit that was worked out from the log. */
    KnownLimit lessUnsent(KnownLimit known, Moment now) {
        if (unsent > 0) {
            known.limit().take(unsentCost.in(known.unit()), now);
        }
        return known;
    }

    void addElsewhere(Cost cost, Moment at) {
        attempts.add(Sent.load(++numbers, at, at, Demand.NONE, cost));
    }

    /** For an attempt that still runs, and so has not been joined. */
    void replace(Sent sent) {
        attempts.set(indexOf(sent), sent);
        running -= sent.isRunning() ? 0 : 1;
    }

    /** Marks an attempt that has just ended as refused for no reason that a header gives. */
    void blame(Sent sent) {
        attempts.set(indexOf(sent), sent.as(Sent.Result.REFUSED));
        lastRefused = lastRefused.orLater(sent.at());
    }

    /** When the latest such attempt was sent. */
    Moment lastRefused() {
        return lastRefused;
    }

    /** The different calls in the unbroken run of refusals around this one; none if a later call is known to have passed. */
    int turnedAwayInARow(Sent sent) {
        Set<Long> calls = new HashSet<>();
        int index = indexOf(sent);
        for (Sent later : attempts.subList(index, attempts.size())) {
            if (later.result() == Sent.Result.ACCEPTED) {
                return 0;
            }
        }
        for (int i = index;
                i >= 0
                        && calls.size() < COARSE
                        && (!attempts.get(i).took() || attempts.get(i).call() == 0);
                i--) {
            if (!attempts.get(i).took() && attempts.get(i).number() > forgotten) {
                calls.add(attempts.get(i).call());
            }
        }
        for (int i = index; i < attempts.size() && !attempts.get(i).took(); i++) {
            calls.add(attempts.get(i).call());
        }
        return calls.size();
    }

    private int indexOf(Sent sent) {
        return Collections.binarySearch(attempts, sent, Comparator.comparingLong(Sent::number));
    }

    int running() {
        return running;
    }

    /** A view, which the next change spoils. */
    List<Sent> all() {
        return Collections.unmodifiableList(attempts);
    }

    /** A view of those sent at or after this time. */
    List<Sent> since(Moment from) {
        int start = attempts.size();
        while (start > 0 && !from.isAfter(attempts.get(start - 1).at())) {
            start--;
        }
        return attempts.subList(start, attempts.size());
    }

    /** The requests that were not turned away, from this time on. */
    double taken(Moment from) {
        return since(from).stream()
                .filter(Sent::took)
                .mapToDouble(sent -> sent.charged().requests())
                .sum();
    }

    /** The usual time between two such requests, lately. */
    double gapSeconds(Moment now) {
        Moment from = attempts.get(0).at().orLater(now.plus(-Hold.LONG_SECONDS));
        return now.since(from) / Math.max(1, taken(from));
    }

    /** Keeps the load of the attempts up to this number, and drops what their refusals proved. */
    void forgetEvidence(long upTo) {
        if (upTo == 0) {
            return;
        }
        forgotten = Math.max(forgotten, Math.min(numbers, upTo));
        attempts.replaceAll(sent ->
                sent.number() <= upTo && sent.result() == Sent.Result.REFUSED ? sent.as(Sent.Result.EXCUSED) : sent);
    }

    /** Once the log is over its bound, joins the older half in pairs. Refusals go when their neighbours have been joined. */
    void trim(boolean exact, Moment now) {
        if (attempts.size() - running <= Math.max(running, exact ? FINE : COARSE)) {
            return;
        }
        List<Sent> kept = new ArrayList<>(attempts.size());
        int older = (attempts.size() - running) / 2;
        // Slices of equal time, so that a quiet hour is not joined with a busy second.
        double slice =
                attempts.get(older).at().since(attempts.get(0).at().orLater(now.plus(-KEEP_SECONDS))) / (older / 2.0);
        Sent joined = null;
        Moment sliceStart = Moment.LONG_AGO;
        for (Sent sent : attempts) {
            if (sent.isRunning() || older-- <= 0) {
                kept.add(sent);
                joined = null;
            } else if (sent.took() && now.since(sent.at()) < KEEP_SECONDS) {
                boolean joins = joined != null && sent.at().since(sliceStart) <= slice;
                joined = joined != null && joins ? join(kept.removeLast(), sent) : sent;
                sliceStart = joins ? sliceStart : sent.at();
                kept.add(joined);
            }
        }
        attempts = kept;
    }

    private static Sent join(Sent first, Sent second) {
        Demand demand = new Demand(
                first.demand().input() + second.demand().input(),
                first.demand().outputCap() + second.demand().outputCap());
        return Sent.load(
                second.number(),
                second.at(),
                first.endedAt().orEarlier(second.endedAt()),
                demand,
                first.charged().plus(second.charged()));
    }
}
