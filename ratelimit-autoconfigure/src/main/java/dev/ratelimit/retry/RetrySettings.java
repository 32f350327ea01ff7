package dev.ratelimit.retry;

import java.time.Duration;

/**
 * The retry policy.
 *
 * @param rateWindow after rate refusals with no hint, the last attempt comes at least this long after the first
 */
public record RetrySettings(
        int maxAttempts, Duration initialBackoff, double multiplier, Duration maxBackoff, Duration rateWindow) {}
