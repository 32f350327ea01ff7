package dev.ratelimit.internal.admission;

import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Moment;
import org.jspecify.annotations.Nullable;

/** Keeps background calls to {@code ratelimit.queue.background-share} of each rate and of the slots. */
record BackgroundShareGate(double share) implements Gate {

    @Override
    public @Nullable Wait readyAt(Applicant call, Tier tier, Moment now) {
        if (!call.queue().sharedOut()) {
            return null;
        }
        if (!tier.hasBackgroundSlot(share)) {
            return Wait.withNoKnownEnd(WaitCause.CONCURRENCY).lookingAgainAt(now.plus(Wait.LOOK_AGAIN_SECONDS));
        }
        Budget budget = tier.budget();
        boolean byTokens = budget.refillSeconds(call.cost()) > budget.refillSeconds(Cost.only(Unit.REQUESTS, 1));
        return tier.backgroundReadyAt().isAfter(now)
                ? Wait.until(
                        byTokens ? WaitCause.TOKEN_BUDGET : WaitCause.REQUEST_BUDGET,
                        tier.backgroundReadyAt(),
                        TimeSource.LOCAL_SCHEDULE)
                : null;
    }
}
