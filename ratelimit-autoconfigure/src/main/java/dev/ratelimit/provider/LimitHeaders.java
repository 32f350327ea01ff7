package dev.ratelimit.provider;

import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Unit;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The headers that report one limit.
 *
 * @param window the period that the limit is counted over
 * @param limit the header with the limit, if there is one
 * @param remaining the header with what is left
 * @param reset the header with the time until it is back, if there is one
 */
public record LimitHeaders(
        Unit unit,
        Duration window,
        Reading.Refill refill,
        @Nullable String limit,
        String remaining,
        @Nullable String reset,
        ResetFormat resetFormat) {}
