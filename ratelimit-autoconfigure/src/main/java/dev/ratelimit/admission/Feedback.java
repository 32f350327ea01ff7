package dev.ratelimit.admission;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.Snapshot;
import dev.ratelimit.budget.Usage;
import org.jspecify.annotations.Nullable;

/**
 * What an attempt teaches its scope.
 *
 * @param refillsSoon whether a spent long quota has room again within a minute
 * @param backoff seconds until the next attempt, if there is one
 */
public record Feedback(
        Diagnosis diagnosis,
        Snapshot snapshot,
        boolean refillsSoon,
        @Nullable Usage usage,
        int attempt,
        @Nullable Double backoff) {}
