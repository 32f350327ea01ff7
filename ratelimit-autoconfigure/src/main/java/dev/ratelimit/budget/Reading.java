package dev.ratelimit.budget;

import org.jspecify.annotations.Nullable;

/**
 * One dimension of a response's limit headers. Times are seconds.
 *
 * @param name tells apart two dimensions of one unit and window
 * @param reset from the response until the bucket is full or the window ends
 * @param rounding how far below {@code remaining} the truth may be
 * @param guessed whether the refill is a guess from this one response, which later ones may overrule
 */
public record Reading(
        String name,
        Unit unit,
        Refill refill,
        @Nullable Double window,
        @Nullable Double limit,
        @Nullable Double remaining,
        @Nullable Double reset,
        double rounding,
        boolean guessed) {

    /** How spent budget comes back. */
    public enum Refill {
        CONTINUOUS,
        /** All at once, when the window ends. */
        FIXED,
        /** A window after it was spent. */
        SLIDING,
        /** Evenly over the window after the one that it was spent in. */
        WEIGHTED
    }
}
