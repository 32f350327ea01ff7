package dev.ratelimit.internal.learning;

import dev.ratelimit.internal.budget.Bucket;
import dev.ratelimit.internal.budget.Level;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;

/**
 * How fast a scope may raise its load.
 *
 * <p>Running into a limit costs one round trip's worth of calls, so the pace starts low and doubles only while it is
 * what holds calls back. Pace that goes unused is saved up, so a warm scope takes a burst at once.
 */
public final class Ramp {

    /** The calls that a scope which knows nothing sends at once. */
    private static final int COLD_BURST = 32;

    /** The least pace after trouble, in calls a second. It is about what the smallest paid tiers hold. */
    private static final double START = 20;

    /** A refusal comes back within a round trip, so calls that have been out this long are taken to be accepted. */
    private static final double DOUBLING_SECONDS = 0.35;

    private static final double DOUBLING_AGAIN_SECONDS = 0.75;

    private static final double SAVED_SECONDS = 10;

    private Bucket bucket;

    private boolean wary;
    private double doublingSeconds = DOUBLING_SECONDS;

    Ramp(Moment now) {
        bucket = new Bucket(
                START * SAVED_SECONDS, COLD_BURST * Math.log(2) / DOUBLING_SECONDS, new Level(COLD_BURST, now));
    }

    public Moment readyAt(double calls, Moment now) {
        return bucket.reaches(calls, now);
    }

    /** Calls that do not wait for the ramp leave it no debt. */
    public void take(int calls, Moment now) {
        bucket.take(Math.min(calls, Math.max(0, bucket.left(now))), now);
    }

    /** For reading only. */
    public Bucket bucket() {
        return bucket;
    }

    /** A call that the ramp had held back has gone. Such calls come at the pace itself, so equal steps make it double. */
    void raise(Moment now) {
        set(bucket.perSecond() + Math.log(2) / doublingSeconds, bucket.left(now), now);
    }

    /** A call has succeeded. The pace is at least {@code statedRate}, and at least {@code room} calls may go at once. */
    void answered(double statedRate, double room, Moment now) {

        set(Math.max(bucket.perSecond(), statedRate), Math.max(bucket.left(now), room), now);
    }

    /** Where a limit is near or only guessed, nothing is saved up. */
    void wary(boolean value, Moment now) {
        if (value != wary) {
            wary = value;
            set(bucket.perSecond(), bucket.left(now), now);
        }
    }

    /** After trouble, work resumes at a rate that is known to be safe, and rises more slowly. */
    void restart(double safeRate, double room, Moment now) {
        doublingSeconds = DOUBLING_AGAIN_SECONDS;
        set(Math.max(START, safeRate), room, now);
    }

    private void set(double perSecond, double left, Moment now) {
        bucket = new Bucket(
                1 + perSecond * (wary ? Limit.TIMER_SECONDS : SAVED_SECONDS), perSecond, new Level(left, now));
    }
}
