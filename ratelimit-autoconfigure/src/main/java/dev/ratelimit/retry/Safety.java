package dev.ratelimit.retry;

import dev.ratelimit.Diagnosis;

/** How much harm it can do to carry a request out twice. */
public enum Safety {
    /** The body cannot be produced again. */
    ONE_SHOT,
    /** It changes something: only a refusal proves that it did not run. */
    UNSAFE,
    /** A second run costs money and nothing else, so a server error is worth another try. */
    GENERATION,
    /** Idempotent, or opted in by the user. */
    REPEATABLE;

    /** Whether an attempt that ended like this may be made again. */
    public boolean allowsRetry(Diagnosis.Kind kind, boolean refillsSoon) {
        return switch (kind) {
            case SUCCESS, PERMANENT, TOO_LARGE, BILLING -> false;
            case UNREACHABLE, REQUEST_RATE, TOKEN_RATE, RATE, CONCURRENCY, CAPACITY -> this != ONE_SHOT;
            case LONG_QUOTA -> this != ONE_SHOT && refillsSoon;
            case TRANSIENT -> this == GENERATION || this == REPEATABLE;
            case UNKNOWN_OUTCOME -> this == REPEATABLE;
        };
    }
}
