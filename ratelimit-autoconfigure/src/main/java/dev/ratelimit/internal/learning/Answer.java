package dev.ratelimit.internal.learning;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.Reading;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.Usage;
import java.time.Instant;
import java.util.List;
import java.util.Set;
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
    private static final Set<Integer> REJECTING = Set.of(401, 403, 404);
    private static final Set<String> REJECTIONS = Set.of(
            "API_KEY_INVALID",
            "CONSUMER_SUSPENDED",
            "DeploymentNotFound",
            "model_not_found",
            "invalid_model",
            "unknown_model");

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
    public double holdSeconds() {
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

    /** Whether an error may be about the key or the model, so that another key or deployment could take the same request. */
    public static boolean rejectsKeyOrModel(Diagnosis answer) {
        return answer.kind() == Diagnosis.Kind.PERMANENT
                && answer.status() != null
                && (REJECTING.contains(answer.status()) || REJECTIONS.contains(String.valueOf(answer.code())));
    }
}
