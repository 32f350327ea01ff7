package dev.ratelimit.admission;

import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Pause;
import dev.ratelimit.budget.Unit;
import org.jspecify.annotations.Nullable;

/**
 * What keeps a call from going now.
 *
 * @param seconds until it lets go; infinite if that takes an event, such as a freed slot
 * @param tier the tier whose turn the lane has to wait for, if any
 * @param limit the limit that delays longest, if one does
 */
record Brake(
        WaitCause cause,
        double seconds,
        TimeSource source,
        @Nullable Tier tier,
        @Nullable Limit limit) {

    static Brake of(WaitCause cause, double seconds, TimeSource source) {
        return new Brake(cause, seconds, source, null, null);
    }

    static Brake of(Budget.Delay delay, @Nullable Tier tier) {
        Limit limit = delay.limit();
        WaitCause cause = limit.source() == Limit.Source.RAMP
                ? WaitCause.RAMP
                : limit.unit() == Unit.REQUESTS ? WaitCause.REQUEST_BUDGET : WaitCause.TOKEN_BUDGET;
        return new Brake(
                cause,
                delay.seconds(),
                limit.source() == Limit.Source.HEADER ? TimeSource.PROVIDER : TimeSource.LOCAL_SCHEDULE,
                tier,
                limit);
    }

    static @Nullable Brake of(Pause pause, double now) {
        double seconds = pause.remaining(now);
        if (seconds == 0) {
            return null;
        }
        WaitCause cause = pause.why() == Pause.Why.OPERATOR
                ? WaitCause.OPERATOR
                : pause.dated() ? WaitCause.SERVER_HINT : WaitCause.LOCAL_BACKOFF;
        return of(
                cause,
                seconds,
                pause.dated() ? TimeSource.PROVIDER : pause.isBlock() ? TimeSource.UNKNOWN : TimeSource.LOCAL_SCHEDULE);
    }

    static @Nullable Brake longer(@Nullable Brake one, @Nullable Brake other) {
        return one == null || (other != null && other.seconds > one.seconds) ? other : one;
    }
}
