package dev.ratelimit;

import static java.util.Objects.requireNonNull;

/** The starter ended a call itself and has no response of the provider's to hand over. */
public final class RateLimitException extends RuntimeException {

    private static final long serialVersionUID = 1;

    private final CallOutcome outcome;
    private final Refusal refusal;

    /** Creates the exception for an outcome that has a refusal. */
    public RateLimitException(CallOutcome outcome) {
        this(outcome, requireNonNull(outcome.refusal(), "outcome.refusal"));
    }

    private RateLimitException(CallOutcome outcome, Refusal refusal) {
        super("Call to " + outcome.scope() + " refused: " + refusal.reason()
                + (refusal.retryAt() == null ? "" : ", retry at " + refusal.retryAt() + " (" + refusal.source() + ")"));
        this.outcome = outcome;
        this.refusal = refusal;
    }

    /** The scope, the attempts and the time waited. */
    public CallOutcome outcome() {
        return outcome;
    }

    /** The reason, the earliest retry time and that time's source. */
    public Refusal refusal() {
        return refusal;
    }
}
