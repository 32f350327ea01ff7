package dev.ratelimit.internal.admission;

import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Moment;
import org.jspecify.annotations.Nullable;

/** Keeps retries from multiplying the load on a provider that is failing. */
final class RetryGate implements Gate {

    @Override
    public @Nullable Wait readyAt(Applicant call, Tier tier, Moment now) {
        ScopeState scope = call.scope();
        if (call.attempts() == 0 || !call.isOwn(tier)) {
            return null;
        }
        WaitCause cause = scope.isInOutage() ? WaitCause.OPEN_BREAKER : WaitCause.LOCAL_BACKOFF;
        // The end of an outage must not be probed with a call that may fail by itself.
        if (scope.isInOutage() && scope.hasFirstAttempts() && !call.queue().exempt()) {
            return Wait.withNoKnownEnd(cause).lookingAgainAt(now.plus(Wait.LOOK_AGAIN_SECONDS));
        }

        Moment readyAt = scope.retries().readyAt();
        return call.queue().stage() == QueueKey.Stage.AFTER_FAILURE && readyAt.isAfter(now)
                ? Wait.until(cause, readyAt, TimeSource.LOCAL_SCHEDULE)
                : null;
    }
}
