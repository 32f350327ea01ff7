package dev.ratelimit.internal.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.Scope;
import org.jspecify.annotations.Nullable;

/**
 * Calls of one scope share a queue if the same things can hold them back. So a call that waits for its own client's
 * connections, for retry budget, for the background share or for its tenant holds up no call that needs none of these.
 *
 * @param exempt whether its calls pass gates that hold others of their priority
 * @param choosing whether its calls have other destinations, and so may pass this one over
 * @param cappedTenant the tenant whose caps have held its calls
 */
record QueueKey(
        Scope scope,
        @Nullable ConnectionPool pool,
        Stage stage,
        boolean sharedOut,
        boolean exempt,
        boolean choosing,
        @Nullable String cappedTenant) {

    /** Which attempt a call waits for. */
    enum Stage {
        FIRST,
        AFTER_REFUSAL,
        AFTER_MANY_REFUSALS,
        AFTER_FAILURE
    }

    static QueueKey firstAttempts(Scope scope) {
        return new QueueKey(scope, null, Stage.FIRST, false, false, false, null);
    }

    static QueueKey of(Request request, Request.Target target, double backgroundShare) {
        Request.Terms terms = request.terms();
        // Room is surest at the start of a burst. A call with few attempts left is there by its age,
        // unless other tenants or priorities overtake it. Then it gets a queue apart from theirs.
        boolean apart = request.attempts() > Applicant.FEW_ATTEMPTS_LEFT
                && (terms.priority() == Priority.BACKGROUND || !terms.tenant().isEmpty());
        Stage stage = target.afterFailure()
                ? Stage.AFTER_FAILURE
                : apart ? Stage.AFTER_MANY_REFUSALS : request.attempts() > 0 ? Stage.AFTER_REFUSAL : Stage.FIRST;
        // Chat needs no queue of its own, since it goes first in any.
        boolean exempt = target.onOutage() == Request.OnOutage.GO
                || terms.exemption() == Request.Exemption.SLOTS
                || (terms.exemption() == Request.Exemption.CAUTION && terms.priority() != Priority.INTERACTIVE);
        return new QueueKey(
                target.spec().scope(),
                terms.pool(),
                stage,
                terms.priority() == Priority.BACKGROUND && backgroundShare < 1 && !exempt,
                exempt,
                request.targets().size() > 1,
                null);
    }

    QueueKey cappedBy(String tenant) {
        return new QueueKey(scope, pool, stage, sharedOut, exempt, choosing, tenant);
    }
}
