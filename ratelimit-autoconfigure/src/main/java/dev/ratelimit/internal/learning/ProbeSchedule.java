package dev.ratelimit.internal.learning;

import dev.ratelimit.internal.budget.Bucket;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;

/**
 * When a call next goes beyond a learned limit, to see whether that still holds.
 *
 * <p>Each refused probe puts the next one off for longer, so a true limit costs few refusals. Accepted probes follow each
 * other ever faster, so a limit that has risen or was never there is gone in seconds.
 *
 * @param passed probes sent since the last refused one
 */
record ProbeSchedule(Moment dueAt, int failed, int passed) {

    static final ProbeSchedule FRESH = new ProbeSchedule(Moment.LONG_AGO, 0, 0);

    private static final double BACKING_OFF = 4;

    /** On a slow limit that has held many times, probes are spaced so that they stay this share of the calls. */
    private static final double PROBE_SHARE = 0.01;

    private static final double LONGEST_SECONDS = 600;

    /** Of a call or of a window. */
    private static final double EARLY = 0.15;

    private static final double WELL_BEYOND_SECONDS = 0.5;

    /** One more probe may be under way for so many that have passed. */
    private static final double PASSES_PER_PROBE = 3;

    ProbeSchedule sent(double settleSeconds, Moment now) {
        return new ProbeSchedule(now.plus(settleSeconds / Math.max(1, passed / PASSES_PER_PROBE)), failed, passed + 1);
    }

    /** A refusal ends the round, even of the call that a probe took the room of. {@code gapSeconds} is the usual time between two calls. */
    ProbeSchedule refused(double gapSeconds, Moment now) {
        if (passed == 0) {

            return this;
        }
        double longest = Math.min(LONGEST_SECONDS, Math.max(Hold.LONGEST_UNPROBED_SECONDS, gapSeconds / PROBE_SHARE));
        // A round that got well beyond the limit has shown it to be wrong, however it ended.
        int held = passed > PASSES_PER_PROBE + WELL_BEYOND_SECONDS / gapSeconds ? Math.max(0, failed - 1) : failed;
        return new ProbeSchedule(now.plus(Math.min(longest, Math.pow(BACKING_OFF, held))), held + 1, 0);
    }

    /**
     * Once a limit has held, a probe goes only a little before the call would fit, and earlier with each pass. Any sooner, it
     * would be refused even if the limit were somewhat higher, or its window somewhat shorter.
     */
    Moment worthwhileAt(KnownLimit known, double amount, Moment fitsAt, Moment now) {
        double early = EARLY * (1 + passed);
        Limit limit = known.limit();
        if (failed == 0 || early >= 1) {
            return now;
        }
        return limit instanceof Bucket
                ? limit.reaches(Math.min(limit.capacity(), amount) * (1 - early), now)
                : fitsAt.plus(-early * known.windowSeconds());
    }

    /** The provider has named the limit itself, which is worth the first rounds of probes. */
    ProbeSchedule named(Moment now) {
        return failed > 0 ? this : new ProbeSchedule(now.plus(BACKING_OFF), 2, 0);
    }
}
