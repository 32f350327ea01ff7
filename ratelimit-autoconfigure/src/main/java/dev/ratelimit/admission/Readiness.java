package dev.ratelimit.admission;

import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Hold;
import dev.ratelimit.budget.KnownLimit;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.Unit;
import org.jspecify.annotations.Nullable;

/** Whether the call at the head of a queue may go. */
sealed interface Readiness {

    /** With {@code test} it goes beyond a belief, to see whether that holds. */
    record Go(boolean test) implements Readiness {}

    /**
     * It may not.
     *
     * @param until when to look again; never, if that takes an event such as a freed slot
     * @param turns where the queue waits for its turn, if others want the same
     */
    record Wait(
            WaitCause cause,
            Moment until,
            TimeSource source,
            @Nullable Turns turns) implements Readiness {

        static Wait of(WaitCause cause, Moment until) {
            return new Wait(cause, until, TimeSource.LOCAL_SCHEDULE, null);
        }

        static Wait of(KnownLimit known, Moment until, @Nullable Turns turns) {
            WaitCause cause = known.source() == KnownLimit.Source.RAMP
                    ? WaitCause.RAMP
                    : known.unit() == Unit.REQUESTS ? WaitCause.REQUEST_BUDGET : WaitCause.TOKEN_BUDGET;
            return new Wait(
                    cause,
                    until,
                    known.source() == KnownLimit.Source.HEADER ? TimeSource.PROVIDER : TimeSource.LOCAL_SCHEDULE,
                    turns);
        }

        static Wait of(Hold hold, Moment until) {
            boolean dated = hold.isDated() && hold.why() != Hold.Why.OPERATOR;
            return new Wait(
                    hold.why() == Hold.Why.OPERATOR
                            ? WaitCause.OPERATOR
                            : dated ? WaitCause.SERVER_HINT : WaitCause.LOCAL_BACKOFF,
                    until,
                    dated
                            ? TimeSource.PROVIDER
                            : hold.why() == Hold.Why.OPERATOR ? TimeSource.LOCAL_SCHEDULE : TimeSource.UNKNOWN,
                    null);
        }

        Wait orLonger(@Nullable Wait other) {
            return other != null && other.until.isAfter(until) ? other : this;
        }
    }
}
