package dev.ratelimit.internal.admission;

import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.Moment;
import org.jspecify.annotations.Nullable;

/** Keeps a self-hosted server just full, so that the queue is here, where chat goes first, and not in the server. */
final class ServerQueueGate implements Gate {

    @Override
    public @Nullable Wait readyAt(Applicant call, Tier tier, Moment now) {
        ScopeState scope = call.scope();
        if (!call.isOwn(tier)
                || tier.budget().running() < scope.learner().serverSlots().cap()) {
            return null;
        }
        // The calls that are out may hang while the server is free, so one more goes after a long silence.
        return Wait.withNoKnownEnd(WaitCause.CONCURRENCY)
                .lookingAgainAt(scope.progress().at().plus(Hold.LONG_SECONDS))
                .in(tier.order())
                .asCaution();
    }
}
