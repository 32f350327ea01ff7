package dev.ratelimit.internal.admission;

import dev.ratelimit.Refusal;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Moment;
import org.jspecify.annotations.Nullable;

/**
 * A gate's answer when a call may not go yet.
 *
 * @param until when the gate opens; never, if that takes an event such as a freed slot
 * @param nextLook when to ask again. If that time has come, only a belief holds the call, and it may go as the probe
 * @param hopeless why to refuse the call at once, if waiting cannot help
 * @param order where its queue stands behind the others that want the same thing
 * @param caution whether it rests only on our own prudence, and so must not hold up a call that someone waits for
 */
record Wait(
        WaitCause cause,
        Moment until,
        TimeSource source,
        Moment nextLook,
        Refusal.@Nullable Reason hopeless,
        @Nullable QueueOrder order,
        boolean caution) {
    /** For a wait whose end cannot be worked out, such as a reserve that runs down. */
    static final double LOOK_AGAIN_SECONDS = 0.1;

    static Wait until(WaitCause cause, Moment until, TimeSource source) {
        return new Wait(cause, until, source, until, null, null, false);
    }

    static Wait withNoKnownEnd(WaitCause cause) {
        return until(cause, Moment.NEVER, TimeSource.UNKNOWN);
    }

    static Wait behind(QueueOrder order) {
        return new Wait(
                order.cause(), Moment.NEVER, TimeSource.UNKNOWN, Moment.NEVER, null, order, order.waitsForCaution());
    }

    static Wait forLimit(KnownLimit known, Moment until) {
        return until(
                known.unit() == Unit.REQUESTS ? WaitCause.REQUEST_BUDGET : WaitCause.TOKEN_BUDGET,
                until,
                known.source() == KnownLimit.Source.HEADER ? TimeSource.PROVIDER : TimeSource.LOCAL_SCHEDULE);
    }

    static Wait forHold(Hold hold) {
        return hold.isDated()
                ? until(WaitCause.SERVER_HINT, hold.until(), TimeSource.PROVIDER)
                : withNoKnownEnd(WaitCause.LOCAL_BACKOFF);
    }

    Wait lookingAgainAt(Moment time) {
        return new Wait(cause, until, source, until.orEarlier(time), hopeless, order, caution);
    }

    Wait hopeless(Refusal.Reason reason) {
        return new Wait(cause, until, source, nextLook, reason, order, caution);
    }

    Wait in(@Nullable QueueOrder others) {
        return new Wait(cause, until, source, nextLook, hopeless, others, caution);
    }

    Wait asCaution() {
        return new Wait(cause, until, source, nextLook, hopeless, order, true);
    }

    boolean hasKnownEnd() {
        return !until.equals(Moment.NEVER);
    }

    /** The wait for both. Its cause is that of the one that is known to end last. */
    Wait and(@Nullable Wait other) {
        if (other == null) {
            return this;
        }
        Wait longer = other.hopeless != null
                        || (hopeless == null && other.hasKnownEnd() && (!hasKnownEnd() || other.until.isAfter(until)))
                ? other
                : this;
        // A queue that something else holds back as well must not keep others from their turn.
        return new Wait(
                longer.cause,
                longer.until,
                longer.source,
                nextLook.orLater(other.nextLook),
                longer.hopeless,
                other.order == null ? null : order,
                longer.caution);
    }
}
