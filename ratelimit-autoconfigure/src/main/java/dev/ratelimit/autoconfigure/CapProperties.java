package dev.ratelimit.autoconfigure;

import static java.time.temporal.ChronoUnit.SECONDS;

import java.math.BigDecimal;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.boot.convert.DurationUnit;

/**
 * Caps on a tenant, or on the whole application.
 *
 * @param requests Requests per period.
 * @param tokens Input and output tokens per period.
 * @param spend Money per period, in the currency of ratelimit.prices.
 * @param period The period: day, week, month or a duration. If absent, a minute.
 * @param burst How much of a cap of up to a minute may go at once.
 * @param concurrent Calls that may be under way at once.
 * @param also Caps over further periods.
 */
record CapProperties(
        @Nullable Long requests,
        @Nullable Long tokens,
        @Nullable BigDecimal spend,
        @Nullable String period,
        @DefaultValue("1s") @DurationUnit(SECONDS) Duration burst,
        @Nullable Integer concurrent,
        @DefaultValue List<Further> also) {

    /** Caps over one more period. */
    record Further(
            @Nullable Long requests,
            @Nullable Long tokens,
            @Nullable BigDecimal spend,
            @Nullable String period,
            @DefaultValue("1s") @DurationUnit(SECONDS) Duration burst) {}

    /**
     * What a million tokens cost.
     *
     * @param model The start of a model's name. The longest match wins.
     * @param cachedInput If absent, that of other input.
     */
    record ModelPrice(
            @Nullable String model,
            @Nullable BigDecimal input,
            @Nullable BigDecimal output,
            @Nullable BigDecimal cachedInput) {}
}
