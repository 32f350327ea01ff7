package dev.ratelimit;

import org.jspecify.annotations.Nullable;

/**
 * How one item of a {@link Batch} ended.
 *
 * @param error what its work threw; a {@code CancellationException} if the batch was stopped before it was done
 * @param outcome that of the call that failed it, or else of its last call; absent if it made none
 */
public record Result<T, R extends @Nullable Object>(
        T item,
        @Nullable R value,
        @Nullable Throwable error,
        @Nullable CallOutcome outcome) {

    public boolean succeeded() {
        return error == null;
    }
}
