package dev.ratelimit.internal.admission;

import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Moment;

/**
 * A call as the gates see it.
 *
 * @param ahead the cost of the calls that go first; none for the head of a queue
 * @param behind the cost of the calls that wait behind it
 * @param latest the last moment that it would wait for
 */
record Applicant(
        ScopeState scope,
        QueueKey queue,
        Request.Terms terms,
        int attempts,
        Cost cost,
        Cost ahead,
        Cost behind,
        Strictness strictness,
        Moment latest) {

    /** From this many attempts on, a call has none to spare. */
    static final int FEW_ATTEMPTS_LEFT = 2;

    /** Which waits count. */
    enum Strictness {
        ALL,
        /** Not those that rest on our own caution: the ramp, the client's pool and reserves. */
        LIMITS,
        /** Only those that are certain enough to fail a call on. */
        CERTAIN
    }

    /** Whether the tier is its model's. A gate that is about the whole scope answers there. */
    boolean isOwn(Tier tier) {
        return tier == scope.path().getFirst();
    }

    boolean isCautious() {
        return strictness == Strictness.ALL;
    }

    boolean wantsCertainty() {
        return strictness == Strictness.CERTAIN;
    }

    /** A probe goes alone, and is a first attempt if one waits: a retry may fail by itself, or have no attempt left. */
    boolean mayProbe(Moment now) {
        return !scope.awaitsProbe()
                && (attempts == 0
                        || (!scope.hasFirstAttempts()
                                && (attempts <= FEW_ATTEMPTS_LEFT
                                        || scope.budget().hold(now) != null)));
    }
}
