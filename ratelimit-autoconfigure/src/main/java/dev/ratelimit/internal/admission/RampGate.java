package dev.ratelimit.internal.admission;

import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Moment;
import org.jspecify.annotations.Nullable;

/** Raises a scope's load step by step. That is only caution, so it never holds a call that someone waits for. */
final class RampGate implements Gate {

    /** The ramp doubles as it goes, so it adds no more than about this to any wait. */
    private static final double LONGEST_SECONDS = 2;

    @Override
    public @Nullable Wait readyAt(Applicant call, Tier tier, Moment now) {
        if (!call.isOwn(tier)) {
            return null;
        }
        Moment at = call.scope().learner().ramp().readyAt(1 + call.ahead().requests(), now);
        return at.isAfter(now)
                ? Wait.until(WaitCause.RAMP, at.orEarlier(now.plus(LONGEST_SECONDS)), TimeSource.LOCAL_SCHEDULE)
                        .in(tier.order())
                        .asCaution()
                : null;
    }
}
