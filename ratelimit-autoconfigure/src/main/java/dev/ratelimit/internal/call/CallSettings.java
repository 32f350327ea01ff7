package dev.ratelimit.internal.call;

import dev.ratelimit.internal.retry.RetrySettings;
import java.util.List;

/** Deadlines, and the bounds on holding back a stream's opening events. Times are seconds. */
public record CallSettings(
        RetrySettings retry,
        double interactiveDeadline,
        double deadline,
        double holdSeconds,
        int holdBytes,
        int waitingRequestThreads,
        List<FallbackRule> fallbacks,
        Modes modes,
        TenantCaps tenants,
        Pricing pricing) {}
