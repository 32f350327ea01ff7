package dev.ratelimit.internal.budget;

/**
 * When a belief is next checked with a real call: a hold, a learned limit, a spent quota or a destination that is passed over.
 *
 * <p>The time to the next probe grows with the time for which the belief has stood. So a false one is gone in seconds, and a true
 * one costs few refusals.
 */
public final class ProbeSchedule {

    /** Unless calls are few, a belief is probed at least this often, so that full speed is back within 20 s of a trouble's end. */
    public static final double LONGEST_SECONDS = 15;

    /** News that nothing has borne out for this long neither fails a call nor holds one back. The call goes as the probe. */
    public static final double FRESH_SECONDS = 5;

    /** Most limits count a second or more, so an earlier probe would tell nothing. */
    private static final double FIRST_SECONDS = 1;

    /** The next probe comes after this many times the belief's age while calls get through, and while all of them wait. */
    private static final double WORKING = 3;

    private static final double STOPPED = 0.3;

    /** Where calls are few, probes of a limit stay this share of them. */
    private static final double SHARE_OF_CALLS = 0.01;

    private ProbeSchedule() {}

    /** Seconds from one probe to the next, for a belief that had stood for so long. */
    public static double after(double stoodSeconds) {
        return after(stoodSeconds, 0);
    }

    /** The same where calls go only every {@code gapSeconds}. */
    public static double after(double stoodSeconds, double gapSeconds) {
        return Math.clamp(
                WORKING * stoodSeconds, FIRST_SECONDS, Math.max(LONGEST_SECONDS, gapSeconds / SHARE_OF_CALLS));
    }

    /** Sooner, since nothing else is sent. But a provider that has accepted few calls has little to give to an early probe. */
    static double whileStopped(double stoodSeconds, double accepted) {
        return Math.clamp(
                Math.min(1, STOPPED + 1 / Math.max(1, accepted)) * stoodSeconds, FIRST_SECONDS, LONGEST_SECONDS);
    }

    /** How old to take a hold for at its start. After a long one the next is unlikely to be brief, so it skips its quickest probes. */
    static double headStart(double lastSeconds) {
        return Math.min(LONGEST_SECONDS, STOPPED * lastSeconds) / 2;
    }
}
