package dev.ratelimit.retry;

import dev.ratelimit.Diagnosis;

/** How much harm it can do to carry a request out twice. This table stands above every retry policy. */
public enum Safety {
    /** Its provider is only observed, so everything is left to the client. */
    OBSERVED,
    /** The body cannot be produced again. */
    ONE_SHOT,
    /** A generation that acts at the provider or beyond: only a refusal proves that it did not run. */
    EFFECTS,
    /** A route that we do not know. We repeat refusals, and leave other failures to the client's own policy. */
    UNKNOWN,
    /** A second run costs money and nothing else, so a server error is worth another try. */
    GENERATION,
    /** Idempotent, or opted in by the user. */
    REPEATABLE;

    /** Whether an attempt that ended like this may be made again. */
    public boolean allowsRetry(Diagnosis answer, boolean refillsSoon) {
        if (this == OBSERVED || (this == EFFECTS && answer.status() != null && answer.status() / 100 != 4)) {
            return false;
        }
        return switch (answer.kind()) {
            case SUCCESS, PERMANENT, TOO_LARGE, BILLING -> false;
            case UNREACHABLE, REQUEST_RATE, TOKEN_RATE, RATE, CONCURRENCY, CAPACITY -> this != ONE_SHOT;
            case LONG_QUOTA -> this != ONE_SHOT && refillsSoon;
            case TRANSIENT -> this == GENERATION || this == REPEATABLE;
            case UNKNOWN_OUTCOME -> this == REPEATABLE;
        };
    }

    /** Whether the client's own retries stay in force after this answer, as they would without the starter. */
    public boolean leavesToClient(Diagnosis answer) {
        return this == OBSERVED
                || switch (answer.kind()) {
                    case PERMANENT -> this != EFFECTS || answer.status() == null || answer.status() < 500;
                    case TRANSIENT, UNKNOWN_OUTCOME -> this == UNKNOWN;
                    default -> false;
                };
    }

    /** Whether the client may repeat the request after a broken connection, as it sees fit. */
    public boolean leavesRecoveryToClient() {
        return this == UNKNOWN || this == OBSERVED;
    }
}
