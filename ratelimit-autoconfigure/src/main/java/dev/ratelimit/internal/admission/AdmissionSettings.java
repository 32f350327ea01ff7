package dev.ratelimit.internal.admission;

import dev.ratelimit.Priority;
import java.time.ZoneId;

/**
 * Bounds and shares. Times are seconds.
 *
 * @param maxBytes of requests that wait
 * @param maxTenants those whose usage is kept
 * @param zone where the days of caps begin
 * @param maxHeap the memory that waiting calls may hold
 */
public record AdmissionSettings(
        int maxCalls,
        long maxBytes,
        long maxHeap,
        int maxScopes,
        int maxTenants,

        int maxPerHost,
        double backgroundShare,
        double idleSeconds,
        double normalPatience,
        double backgroundPatience,
        ZoneId zone) {

    /** How long a call puts up with a scope that makes no progress. */
    public double patience(Priority priority) {
        return switch (priority) {
            case INTERACTIVE -> Double.POSITIVE_INFINITY;
            case NORMAL -> normalPatience;
            case BACKGROUND -> backgroundPatience;
        };
    }
}
