package dev.ratelimit.poll;

import java.time.Duration;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * When to check. The interval grows by half after each check, from {@code first} to {@code longest}.
 *
 * @param deadline when to give up, on the wall clock
 * @param firstCheck when to check first; null for one interval from the start
 */
public record PollPlan(
        Duration first,
        Duration longest,
        Instant deadline,
        @Nullable Instant firstCheck) {

    /** Checks that the intervals make sense. */
    public PollPlan {
        if (first.isNegative() || first.isZero() || longest.compareTo(first) < 0) {
            throw new IllegalArgumentException("The first interval must be positive and not above the longest");
        }
    }

    /** From two seconds to a minute apart, until this deadline. */
    public static PollPlan until(Instant deadline) {
        return new PollPlan(Duration.ofSeconds(2), Duration.ofMinutes(1), deadline, null);
    }

    /** The same plan with other bounds on the interval. */
    public PollPlan every(Duration from, Duration to) {
        return new PollPlan(from, to, deadline, firstCheck);
    }

    /** Goes on from a due time that was stored before a restart. */
    public PollPlan resumeAt(Instant due) {
        return new PollPlan(first, longest, deadline, due);
    }
}
