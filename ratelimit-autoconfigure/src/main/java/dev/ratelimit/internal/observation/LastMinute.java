package dev.ratelimit.internal.observation;

import dev.ratelimit.internal.budget.Moment;

/** Counts what has happened in the last minute, to within a few seconds. Its owner guards it. */
final class LastMinute {
    private static final int SLICES = 20;
    private static final double SLICE_SECONDS = 60.0 / SLICES;

    private final long[] counts = new long[SLICES];
    private long latest;
    private long sum;

    /** Returns the count with these added. */
    long add(long events, Moment now) {
        long slice = (long) (now.seconds() / SLICE_SECONDS);
        for (long over = Math.max(latest + 1, slice - SLICES + 1); over <= slice; over++) {
            sum -= counts[(int) (over % SLICES)];
            counts[(int) (over % SLICES)] = 0;
        }
        latest = Math.max(latest, slice);
        counts[(int) (latest % SLICES)] += events;
        sum += events;
        return sum;
    }
}
