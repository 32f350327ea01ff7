package dev.ratelimit.internal.admission;

import dev.ratelimit.Refusal;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.Moment;
import org.jspecify.annotations.Nullable;

/** The provider is believed to refuse everything just now, or a probe is on its way that must be answered first. */
final class HoldGate implements Gate {

    @Override
    public @Nullable Wait readyAt(Applicant call, Tier tier, Moment now) {
        ScopeState scope = call.scope();
        Hold hold = tier.budget().hold(now);
        if (hold == null) {
            return call.isOwn(tier) && scope.learner().awaitsProbe()
                    ? Wait.withNoKnownEnd(WaitCause.LOCAL_BACKOFF)
                    : null;
        }
        Wait wait = Wait.forHold(hold);
        // Nobody fails on old news: while a probe is due or on its way, calls wait for its answer.
        boolean fresh = !scope.awaitsProbe() && hold.staleAt().isAfter(now);
        if (call.wantsCertainty()) {
            return !fresh
                    ? null
                    : hold.isBlock()
                            ? wait.hopeless(
                                    hold.why() == Hold.Why.BILLING ? Refusal.Reason.BILLING : Refusal.Reason.QUOTA)
                            : wait;
        }
        // A call that would be refused for the hold is better sent as the probe.
        Moment probeAt = hold.until().isAfter(call.latest()) ? hold.staleAt() : hold.probeAt();
        return scope.awaitsProbe() ? Wait.withNoKnownEnd(wait.cause()) : wait.lookingAgainAt(probeAt);
    }
}
