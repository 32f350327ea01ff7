package dev.ratelimit.learning;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Usage;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one attempt showed.
 *
 * @param refillsSoon whether a spent long quota has room again within a minute
 * @param statedRate a limit per second that an error names
 * @param date the provider's clock, in whole seconds
 * @param organisation stands for the owner of the key, if the provider names one
 * @param receivedAt when the response's head came
 */
public record Answer(
        Diagnosis diagnosis,
        List<Reading> readings,
        boolean refillsSoon,
        @Nullable Double statedRate,
        @Nullable Instant date,
        @Nullable Integer organisation,
        Moment receivedAt,
        @Nullable Usage usage) {

    /** Whether a limit that waiting cures turned the call away. */
    public boolean isLimited() {
        return diagnosis.kind().isRate() || diagnosis.kind() == Diagnosis.Kind.CONCURRENCY || refillsSoon;
    }

    public boolean isSpent() {
        return !refillsSoon
                && (diagnosis.kind() == Diagnosis.Kind.BILLING || diagnosis.kind() == Diagnosis.Kind.LONG_QUOTA);
    }

    /** 0 if there is none. */
    public double hintSeconds() {
        return diagnosis.hint() == null ? 0 : diagnosis.hint().toMillis() / 1000.0;
    }
}
