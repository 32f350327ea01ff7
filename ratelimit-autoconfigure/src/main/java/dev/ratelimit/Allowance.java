package dev.ratelimit;

import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;

/**
 * Where a tenant stands with one of its caps.
 *
 * @param unit {@code requests}, {@code tokens} or {@code spend}
 * @param cap what one period allows
 * @param used by the calls that have ended. It may be above the cap
 * @param left what may be spent at once. A cap of up to a minute is paced, and holds only its burst
 * @param fullAt when all of it is back, if nothing more is spent
 */
public record Allowance(
        String unit, BigDecimal cap, BigDecimal used, BigDecimal left, Duration period, Instant fullAt) {

    /** The cap as a whole number. */
    public long limit() {
        return cap.longValue();
    }

    /** What is left as a whole number. */
    public long remaining() {
        return left.longValue();
    }
}
