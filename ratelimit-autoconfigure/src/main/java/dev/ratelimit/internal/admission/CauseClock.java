package dev.ratelimit.internal.admission;

import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Moment;

/**
 * The time that a queue has spent under each cause. It changes only with the cause, so the calls that join in the
 * meantime share one, and each needs just two readings however often the cause changes.
 */
record CauseClock(Waits before, WaitCause cause, Moment since) {

    Waits read(Moment now) {
        return before.plus(cause, now.since(since));
    }

    CauseClock under(WaitCause next, Moment now) {
        return next == cause ? this : new CauseClock(read(now), next, now);
    }
}
