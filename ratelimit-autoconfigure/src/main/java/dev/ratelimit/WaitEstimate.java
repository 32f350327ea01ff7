package dev.ratelimit;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * How long a call would wait if it were made now.
 *
 * @param duration the wait; a lower bound when the source is unknown
 * @param cause the longest brake, absent when the call would go at once
 * @param source whether the provider stated the numbers behind it
 */
public record WaitEstimate(Duration duration, @Nullable WaitCause cause, TimeSource source) {}
