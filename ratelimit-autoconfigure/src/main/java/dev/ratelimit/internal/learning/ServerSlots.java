package dev.ratelimit.internal.learning;

import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.Usage;
import org.jspecify.annotations.Nullable;

/**
 * How many calls keep a self-hosted server just full. It queues the rest and never refuses, so only its answers can tell.
 *
 * <p>Such a server starts calls in the order of their arrival. So when a call runs, all earlier ones that have not ended run too,
 * and that many slots are proven. There may be more, so now and then the cap is doubled for a round of calls, and stays there if
 * the server gets more done. A cap that is too high only makes chat wait longer, so every doubt is decided upward.
 */
public final class ServerSlots {

    /** With fewer answers, their different lengths hide what the cap does. */
    private static final int SHORTEST_ROUND = 16;

    /** A higher cap is worth keeping if the server gets this much more done. */
    private static final double GAIN = 1.15;

    /** Calls that take this much longer than the quickest did, token for token, have probably been queued. */
    private static final double QUEUED = 1.5;

    /** The cap stays this factor above what is proven, and falls by it when a doubling has gained nothing. */
    private static final double MARGIN = 1.25;

    /** Reading a prompt is about this much faster than writing an answer. */
    private static final double INPUT_PER_OUTPUT = 20;

    private static final double STEEPEST_FALL = 3;
    private static final int LONGEST_REST = 64;

    /** The calls that were sent under one cap: their number, their work, and the sums that Little's law needs. */
    private record Round(int calls, double work, double seconds, double running, double runningTimesWork) {

        static final Round EMPTY = new Round(0, 0, 0, 0, 0);

        Round plus(double more, double took, int beside) {
            return new Round(
                    calls + 1, work + more, seconds + took, running + beside, runningTimesWork + beside * more);
        }

        double load() {
            return running / calls;
        }

        boolean beats(Round other) {
            return load() > GAIN * other.load()
                    && runningTimesWork / seconds > GAIN * other.runningTimesWork / other.seconds;
        }
    }

    private final AttemptLog log;
    private int cap;
    private int proven;

    /** The load at which the server last got more done than at a lower one. */
    private double useful;

    private double quickest = Double.POSITIVE_INFINITY;
    private Moment roundStart = Moment.LONG_AGO;
    private Round round = Round.EMPTY;
    private Round before = Round.EMPTY;

    /** Whether the cap is on its way up, and no doubling has been in vain yet. */
    private boolean rising = true;

    private int rest = 1;
    private int roundsAtRest;

    /** {@code firstGuess} is {@link Budget#UNCAPPED} for a provider that does not queue. Then nothing is learned. */
    ServerSlots(int firstGuess, AttemptLog log) {
        this.cap = firstGuess;
        this.log = log;
    }

    public int cap() {
        return cap;
    }

    /** The server is known to have been at work on this call from {@code since}. */
    void ran(Sent sent, Moment since, Moment now) {
        if (cap == Budget.UNCAPPED) {
            return;
        }
        // Of calls that left together, any may have arrived first. Those count only if they have ended together too.
        Moment clearlyBefore = sent.at().plus(-StatedLimit.JITTER_SECONDS);
        long beside = log.all().stream()
                .filter(other -> other.number() < sent.number()
                        && other.took()
                        && other.endedAt().isAfter(since))
                .filter(other -> !other.isRunning() || clearlyBefore.isAfter(other.at()))
                .count();
        proven = Math.max(proven, (int) beside + 1);
        if (proven >= cap || (rising && proven * QUEUED > cap)) {
            startRound(2 * cap, now);
        }
    }

    /** {@code running} calls were out when it was sent, itself included. */
    void answered(Sent sent, int running, @Nullable Usage usage, Moment now) {
        if (cap == Budget.UNCAPPED) {
            return;
        }
        double seconds = Math.max(Limit.ROUNDING, now.since(sent.at()));
        double work = 1 + sent.charged().output() + sent.charged().input() / INPUT_PER_OUTPUT;
        quickest = Math.min(quickest, seconds / work);
        // Whatever the server reports, a call has run for the last twentieth of its time.
        ran(
                sent,
                now.plus(-Math.max(seconds / 20, usage == null ? 0 : usage.seconds() - StatedLimit.JITTER_SECONDS)),
                now);
        // While the load rises or falls, a call's time says little of what the server gets done.
        boolean steady = Math.abs(log.running() + 1 - running) <= 1 + running * (MARGIN - 1);
        if (steady && !roundStart.isAfter(sent.at())) {
            round = round.plus(work, seconds, running);
        }
        if (round.calls >= SHORTEST_ROUND && round.calls >= round.load()) {
            int next = nextCap();
            before = round;

            startRound(next, now);
            proven = 0;
        }
    }

    private int nextCap() {
        boolean full = round.load() * MARGIN > cap;
        double pace = round.seconds / round.work;
        boolean queued = pace > QUEUED * quickest;
        boolean gained = before.calls > 0 && round.beats(before);
        boolean lost = before.calls > 0 && before.beats(round);
        useful = gained ? round.load() : lost ? before.load() : queued && (rising || !full) ? useful / MARGIN : useful;
        if (full && (gained || (rising && !queued))) {
            rising = true;
            return 2 * cap;
        }
        rising &= !queued;
        int needed = (int) Math.max(useful, proven * MARGIN + 1);
        // A server that is not kept waiting says nothing of how much more it could take.
        if (queued && round.load() > needed + 1) {
            return (int) Math.max(needed, round.load() / Math.clamp(pace / quickest / QUEUED, MARGIN, STEEPEST_FALL));
        }
        if (full && ++roundsAtRest > rest) {
            roundsAtRest = 0;
            rest = Math.min(LONGEST_REST, 4 * rest);
            rising = true;
            return 2 * cap;
        }
        return queued && full ? needed : Math.max(needed, cap);
    }

    private void startRound(int next, Moment now) {
        cap = Math.min(next, Budget.UNCAPPED / 4);
        round = Round.EMPTY;
        roundStart = now;
    }
}
