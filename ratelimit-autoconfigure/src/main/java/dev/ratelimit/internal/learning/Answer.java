package dev.ratelimit.internal.learning;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.Reading;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.Usage;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one attempt showed.
 *
 * @param refillsSoon whether a spent long quota has room again within a minute
 * @param date the provider's clock, in whole seconds
 *
 * @param receivedAt when the response's head came
 */
public record Answer(
        Diagnosis diagnosis,
        List<Reading> readings,
        boolean refillsSoon,
        Statement statement,
        @Nullable Instant date,

        Moment receivedAt,
        @Nullable Usage usage) {

    /** Whether a limit that waiting cures turned the call away. */
    public boolean isLimited() {
        return diagnosis.kind().isRate() || diagnosis.kind() == Diagnosis.Kind.CONCURRENCY || refillsSoon;
    }

    /** Whether a limit may be behind it, whatever its words: some providers and proxies call their limits an overload. */
    public boolean mayBeLimited() {
        return isLimited() || diagnosis.kind() == Diagnosis.Kind.CAPACITY;
    }

    public boolean isSpent() {
        return !refillsSoon
                && (diagnosis.kind() == Diagnosis.Kind.BILLING || diagnosis.kind() == Diagnosis.Kind.LONG_QUOTA);
    }

    /** Until the provider takes calls again, as far as it says; 0 if it does not. */
    double holdSeconds() {
        // A short hint on a spent quota is not when it comes back.
        return !isSpent()
                ? hintSeconds()
                : statement.resetSeconds() != null
                        ? statement.resetSeconds()
                        : hintSeconds() > Hold.LONG_SECONDS / 2 ? hintSeconds() : 0;
    }

    /** 0 if there is none. */
    public double hintSeconds() {
        return diagnosis.hint() == null ? 0 : diagnosis.hint().toMillis() / 1000.0;
    }
}
