package dev.ratelimit.internal.admission;

import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Moment;
import org.jspecify.annotations.Nullable;

/** A cap on the calls that run at once: a configured, stated or learned one, or the size of the client's pool. */
final class SlotGate implements Gate {

    @Override
    public @Nullable Wait readyAt(Applicant call, Tier tier, Moment now) {
        Budget budget = tier.budget();
        if (call.terms().exemption() == Request.Exemption.SLOTS
                || budget.running() < budget.slots() - Headroom.slots(call, tier, now)) {
            return null;
        }
        boolean believed = budget.slotsAreBelieved() && budget.running() < budget.fixedSlots();
        return Wait.withNoKnownEnd(WaitCause.CONCURRENCY)
                .lookingAgainAt(believed ? call.scope().learner().probeAt(now) : Moment.NEVER)
                .in(tier.order());
    }
}
