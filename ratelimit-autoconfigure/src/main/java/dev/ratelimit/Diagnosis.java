package dev.ratelimit;

import java.io.Serializable;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What one attempt's answer means. It holds nothing from the prompt, the answer or the error's prose.
 *
 * @param kind the class of the answer
 * @param reach whom else it concerns
 * @param status the HTTP status, absent when no response came
 * @param hint how long the provider asked to wait
 * @param code the provider's own error code
 * @param requestId the provider's id for the request
 * @param fromProxy whether something in front of the provider answered
 */
public record Diagnosis(
        Kind kind,
        Reach reach,
        @Nullable Integer status,
        @Nullable Duration hint,
        @Nullable String code,
        @Nullable String requestId,
        boolean fromProxy)
        implements Serializable {

    /** The class of an answer. */
    public enum Kind {
        SUCCESS,
        REQUEST_RATE,
        TOKEN_RATE,
        /** A rate limit that does not say what it counts. */
        RATE,
        CONCURRENCY,
        /** A daily or monthly allowance is spent. */
        LONG_QUOTA,
        BILLING,
        /** The provider is overloaded, whoever asks. */
        CAPACITY,
        /** Larger than the context or than the whole limit. */
        TOO_LARGE,
        TRANSIENT,
        PERMANENT,
        /** No connection could be made, so nothing was sent. */
        UNREACHABLE,
        /** The request left and may have been carried out. */
        UNKNOWN_OUTCOME;

        /** Whether this is a limit on requests or tokens over a short window. */
        public boolean isRate() {
            return this == REQUEST_RATE || this == TOKEN_RATE || this == RATE;
        }

        /** Whether this speaks of the endpoint's health, and not of a quota or a request. */
        public boolean isOutage() {
            return this == CAPACITY || this == TRANSIENT || this == UNREACHABLE || this == UNKNOWN_OUTCOME;
        }
    }

    /** The calls that an answer holds for. */
    public enum Reach {
        CALL,
        MODEL,
        ACCOUNT,
        ENDPOINT
    }
}
