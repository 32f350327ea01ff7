package dev.ratelimit.internal.admission;

import dev.ratelimit.internal.budget.Moment;

/**
 * How many retries of failures a scope may send, so that they do not multiply the load on a provider that is failing.
 * Credit grows by one a second up to ten, and by a fifth of each first attempt; what traffic added beyond ten fades.
 */
record RetryBudget(double credit, Moment at) {

    private static final double SHARE = 0.2;
    private static final double RECENT_SECONDS = 10;

    static RetryBudget full(Moment now) {
        return new RetryBudget(RECENT_SECONDS, now);
    }

    Moment readyAt() {
        return credit >= 1 ? at : at.plus(1 - credit);
    }

    RetryBudget afterFirstAttempt(Moment now) {
        return plus(SHARE, now);
    }

    RetryBudget afterRetry(Moment now) {
        return plus(-1, now);
    }

    /** A retry that succeeded multiplied nothing, so it is given back with interest and a backlog clears quickly. */
    RetryBudget afterSuccess(Moment now) {
        return plus(2, now);
    }

    private RetryBudget plus(double earned, Moment now) {
        double elapsed = now.since(at);
        double current = credit < RECENT_SECONDS
                ? Math.min(RECENT_SECONDS, credit + elapsed)
                : RECENT_SECONDS + (credit - RECENT_SECONDS) / (1 + elapsed / RECENT_SECONDS);
        return new RetryBudget(current + earned, now);
    }
}
