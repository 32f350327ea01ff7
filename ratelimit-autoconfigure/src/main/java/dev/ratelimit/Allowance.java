package dev.ratelimit;

import java.time.Duration;
import java.time.Instant;

/**
 * What a tenant has left of one of its caps.
 *
 * @param unit {@code requests} or {@code tokens}
 * @param limit what one period allows
 * @param remaining what may be spent at once. A cap of up to a minute is paced, and holds only its burst
 * @param fullAt when all of it is back, if nothing more is spent
 */
public record Allowance(String unit, long limit, Duration period, long remaining, Instant fullAt) {}
