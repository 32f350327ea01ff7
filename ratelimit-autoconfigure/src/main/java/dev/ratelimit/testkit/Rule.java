package dev.ratelimit.testkit;

import java.time.Duration;

/**
 * One more limit of a {@link Quota}.
 *
 * @param amount what a window allows
 * @param capacity the most that a bucket holds
 * @param stated whether headers report it, in the dialects that have any
 */
public record Rule(Counts counts, Refill refill, double amount, Duration window, double capacity, boolean stated) {

    /** What a rule counts. */
    public enum Counts {
        REQUESTS,
        /** Refused ones too. */
        ALL_REQUESTS,
        INPUT_TOKENS,
        /** Charged as they are generated. A call is accepted while any are left. */
        OUTPUT_TOKENS,
        /** Input and {@code max_tokens}; what was not generated comes back when the call ends. */
        RESERVED_TOKENS
    }

    /** How what was spent comes back. */
    public enum Refill {
        BUCKET,
        /** All at once, when the clock reaches a multiple of the window. */
        CLOCK_WINDOW,
        SLIDING_WINDOW,
        /** Evenly over the clock's next window. */
        WEIGHTED_WINDOW
    }

    public static Rule of(Counts counts, Refill refill, double amount, Duration window) {
        return new Rule(counts, refill, amount, window, amount, true);
    }

    public Rule holding(double most) {
        return new Rule(counts, refill, amount, window, most, stated);
    }

    public Rule hidden() {
        return new Rule(counts, refill, amount, window, capacity, false);
    }
}
