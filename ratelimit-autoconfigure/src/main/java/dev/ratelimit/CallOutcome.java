package dev.ratelimit;

import java.io.Serializable;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * How a logical call ended, over all its attempts.
 *
 * @param result the ending
 * @param scope the scope that answered or refused
 * @param endpoint that scope's base URL
 * @param attempts requests that went out
 * @param waited time spent in queues and backoff
 * @param diagnosis the last answer, absent when nothing was sent
 * @param refusal why the starter stopped waiting, if it did
 * @param fallback why an alternative answered, if one did
 * @param clientMayRetry whether the starter leaves this failure to the client's own retry policy
 */
public record CallOutcome(
        Result result,
        Scope scope,
        String endpoint,
        int attempts,
        Duration waited,
        @Nullable Diagnosis diagnosis,
        @Nullable Refusal refusal,
        @Nullable FallbackCause fallback,
        boolean clientMayRetry)
        implements Serializable {

    /** The response header that carries the outcome, on every response but a first attempt's success. */
    public static final String HEADER = "X-RateLimit-Call-Outcome";

    /** How a call ended. */
    public enum Result {
        SUCCEEDED,
        /** The caller got the provider's last error, or the transport's. */
        FAILED,
        /** Nothing was sent. */
        REFUSED,
        /** The caller has part of an answer, then an error. */
        INTERRUPTED_AFTER_OUTPUT,
        /** The caller left before an answer. */
        CANCELLED
    }

    /** Why a call went to an alternative. */
    public enum FallbackCause {
        WAIT,
        OVERLOAD,
        OPEN_BREAKER,
        QUOTA
    }

    /** Reads the value of {@link #HEADER}; empty if it is absent or not ours. */
    public static Optional<CallOutcome> fromHeader(@Nullable String value) {
        return value == null ? Optional.empty() : OutcomeHeader.read(value);
    }

    /** Finds the outcome in any client's exception, or among its causes. */
    public static Optional<CallOutcome> from(Throwable error) {
        Throwable cause = error;
        for (int depth = 0; cause != null && depth < 32; depth++, cause = cause.getCause()) {
            if (cause instanceof RateLimitException refused) {
                return Optional.of(refused.outcome());
            }
            for (Throwable suppressed : cause.getSuppressed()) {
                if (suppressed instanceof Note note) {
                    return Optional.of(note.outcome);
                }
            }
            Optional<CallOutcome> answered = fromHeader(ClientErrors.outcomeHeader(cause));
            if (answered.isPresent()) {
                return answered;
            }
        }
        return Optional.empty();
    }

    /** The value for {@link #HEADER}. */
    public String toHeader() {
        return OutcomeHeader.write(this);
    }

    /** Makes this outcome reachable from another library's exception, through {@link #from}. */
    public <T extends Throwable> T attachTo(T error) {
        error.addSuppressed(new Note(this));
        return error;
    }

    private static final class Note extends RuntimeException {
        private static final long serialVersionUID = 1;
        private final CallOutcome outcome;

        Note(CallOutcome outcome) {
            super(outcome.toString(), null, false, false);
            this.outcome = outcome;
        }
    }
}
