package dev.ratelimit.internal.retry;

import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.retry.RetryPolicy;
import org.springframework.retry.backoff.SleepingBackOffPolicy;

/**
 * The retry policy.
 *
 * @param rateWindow after rate refusals with no hint, the last attempt comes at least this long after the first
 * @param policy the application's own, in place of {@code maxAttempts}
 * @param backOff the application's own, in place of all the times
 */
public record RetrySettings(
        int maxAttempts,
        Duration initialBackoff,
        double multiplier,
        Duration maxBackoff,
        Duration rateWindow,
        @Nullable RetryPolicy policy,
        @Nullable SleepingBackOffPolicy<?> backOff) {}
