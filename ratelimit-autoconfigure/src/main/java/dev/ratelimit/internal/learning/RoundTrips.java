package dev.ratelimit.internal.learning;

import dev.ratelimit.internal.budget.ProbeSchedule;

/**
 * How long a scope's refusals take to come back, in seconds. Both are 0 until one has.
 *
 * @param usual includes the time for which an answer lay unread, in an application that was busy
 * @param network the way there and back alone, which is at most what the quickest took
 */
record RoundTrips(double usual, double network) {

    static final RoundTrips UNKNOWN = new RoundTrips(0, 0);

    static final double SHORTEST_SETTLE_SECONDS = 0.2;

    /** Refusals come back fast, so a call that has outlived this many round trips counts as accepted. */
    private static final double SETTLE_ROUND_TRIPS = 3;

    /** About half way round the world and back. What takes longer was held up at one of the ends. */
    private static final double LONGEST_NETWORK_SECONDS = 0.3;

    RoundTrips plus(double seconds) {
        if (seconds <= 0) {
            return this;
        }
        return usual == 0
                ? new RoundTrips(seconds, Math.min(seconds, LONGEST_NETWORK_SECONDS))
                : new RoundTrips(usual + (seconds - usual) / 4, Math.min(seconds, network));
    }

    double settleSeconds() {
        return usual == 0 ? ProbeSchedule.FRESH_SECONDS : Math.max(SHORTEST_SETTLE_SECONDS, SETTLE_ROUND_TRIPS * usual);
    }
}
