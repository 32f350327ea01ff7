package dev.ratelimit.internal.learning;

import dev.ratelimit.internal.budget.Bucket;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.ProbeSchedule;

/**
 * The calls that go beyond a learned limit, to see whether it still holds. They come in rounds, which start as the
 * {@link ProbeSchedule} says and end with a refusal. Within a round they follow each other ever faster, so a limit that has
 * risen or was never there is gone in seconds.
 *
 * @param stoodSeconds the pauses between the rounds so far, which is for how long the limit counts as having stood
 * @param passed probes sent in this round
 */
record LimitProbes(Moment dueAt, double stoodSeconds, int passed) {

    static final LimitProbes FRESH = new LimitProbes(Moment.LONG_AGO, 0, 0);

    /** Of a call or of a window. */
    private static final double EARLY = 0.15;

    private static final double WELL_BEYOND_SECONDS = 0.5;

    /** One more probe may be under way for so many that have passed. */
    private static final double PASSES_PER_PROBE = 3;

    LimitProbes sent(double settleSeconds, Moment now) {
        return new LimitProbes(
                now.plus(settleSeconds / Math.max(1, passed / PASSES_PER_PROBE)), stoodSeconds, passed + 1);
    }

    /** A refusal ends the round, even of the call that a probe took the room of. {@code gapSeconds} is the usual time between two calls. */
    LimitProbes refused(double gapSeconds, Moment now) {
        if (passed == 0) {
            return this;
        }
        // A round that got well beyond the limit has shown it to be wrong, however it ended.
        double stood = passed > PASSES_PER_PROBE + WELL_BEYOND_SECONDS / gapSeconds ? stoodSeconds / 4 : stoodSeconds;
        // The next round must come while the log still holds this one.
        double seconds = Math.min(AttemptLog.KEEP_SECONDS / 2, ProbeSchedule.after(stood, gapSeconds));
        return new LimitProbes(now.plus(seconds), stood + seconds, 0);
    }

    /**
     * Once a limit has held, a probe goes only a little before the call would fit. Any sooner, it would be refused even if the limit were
     * somewhat higher, or its window somewhat shorter. A bucket's go earlier with each pass, and one that passes a window has shown it wrong.
     */
    Moment worthwhileAt(KnownLimit known, double amount, Moment fitsAt, Moment now) {
        double early = EARLY * (1 + passed);
        if (stoodSeconds == 0 || early >= 1) {
            return now;
        }
        if (known.limit() instanceof Bucket bucket) {
            return bucket.reaches(Math.min(bucket.capacity(), amount) * (1 - early), now);
        }
        return passed > 0 ? now : fitsAt.plus(-EARLY * known.windowSeconds());
    }

    /** The refusals now point to another kind of limit, which has not earned the longest pauses. */
    LimitProbes afterChange(Moment now) {
        return new LimitProbes(dueAt.orEarlier(now.plus(ProbeSchedule.LONGEST_SECONDS)), stoodSeconds, passed);
    }

    /** The provider has named the limit itself, which is worth the first rounds of probes. */
    LimitProbes named(Moment now) {
        return stoodSeconds > 0
                ? this
                : new LimitProbes(now.plus(ProbeSchedule.FRESH_SECONDS), ProbeSchedule.FRESH_SECONDS, 0);
    }
}
