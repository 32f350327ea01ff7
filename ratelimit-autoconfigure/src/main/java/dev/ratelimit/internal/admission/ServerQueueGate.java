package dev.ratelimit.internal.admission;

import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Moment;
import org.jspecify.annotations.Nullable;

/** Keeps a self-hosted server just full, so that the queue is here, where chat goes first, and not in the server. */
final class ServerQueueGate implements Gate {

    @Override
    public @Nullable Wait readyAt(Applicant call, Tier tier, Moment now) {
        return call.isCautious() && call.isOwn(tier) && call.scope().fillsServer()
                ? Wait.withNoKnownEnd(WaitCause.CONCURRENCY).in(tier.order())
                : null;
    }
}
