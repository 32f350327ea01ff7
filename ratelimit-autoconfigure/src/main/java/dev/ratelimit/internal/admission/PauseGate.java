package dev.ratelimit.internal.admission;

import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Moment;
import org.jspecify.annotations.Nullable;

/** An operator has paused the scope. That is no belief, so nothing probes it. */
final class PauseGate implements Gate {

    @Override
    public @Nullable Wait readyAt(Applicant call, Tier tier, Moment now) {
        Moment until = tier.budget().pause().byOperatorUntil();
        return until.isAfter(now) ? Wait.until(WaitCause.OPERATOR, until, TimeSource.LOCAL_SCHEDULE) : null;
    }
}
