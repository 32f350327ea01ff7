package dev.ratelimit.internal.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;

/**
 * How much a call must leave unused, so that chat always has room and our count may be a little off.
 *
 * <p>What is kept for chat follows its recent demand. What is kept just in case, for a neighbour or for chat that has
 * not come yet, is never more than half of what waits behind the call. So it costs nothing while the queue is long, it is
 * spent by the time that the job ends, and a call that comes alone never waits for it.
 */
final class Headroom {

    /** Seconds of a bucket's refill that background work leaves for chat that has not come yet. */
    private static final double BACKGROUND_SECONDS = 3;

    /** The same for a window, as a share of it. It runs down to nothing just before the window ends. */
    private static final double BACKGROUND_SHARE = 0.1;

    private static final double LAST_SECONDS = 2;

    /** And for slots, as a share of them. */
    private static final double BACKGROUND_SLOTS = 0.02;

    /** With fewer slots than this, one kept for chat would cost the batch too much. */
    private static final int FEWEST_SLOTS = 4;

    private Headroom() {}

    static double of(Applicant call, Tier tier, KnownLimit known, double amount, Moment now) {
        if (!leavesRoom(call, tier)) {
            return 0;
        }
        double retry = known.source() == KnownLimit.Source.CONFIGURED ? 0 : amount * forRetry(call);
        // A slow limit gives back little in the time for which the calls behind this one would wait.
        return Math.min(retry, Hold.LONG_SECONDS * known.limit().perSecond())
                + forOthers(call, known, tier.budget(), now);
    }

    private static double forOthers(Applicant call, KnownLimit known, Budget budget, Moment now) {
        Limit limit = known.limit();
        double drySeconds = Math.max(0, limit.drySeconds(now) - LAST_SECONDS);
        boolean expectsChat =
                call.terms().priority() == Priority.BACKGROUND && known.source() != KnownLimit.Source.CONFIGURED;
        double unseenChat = !expectsChat
                ? 0
                : limit.refillsSteadily()
                        ? Math.min(limit.capacity() / 4, BACKGROUND_SECONDS * limit.perSecond())
                        : known.windowSeconds() > Hold.LONG_SECONDS
                                ? 0
                                : BACKGROUND_SHARE * limit.capacity() * Math.sqrt(drySeconds / known.windowSeconds());
        double forChat = Math.min(
                limit.capacity() / 2,
                budget.chat().reserve(known.unit(), Math.min(Hold.LONG_SECONDS, drySeconds), now));
        // A bucket that chat finds short is soon back, so its room for chat is mostly just in case.
        double certain = limit.refillsSteadily() ? forChat / 4 : forChat;
        // When a window opens, a batch's calls all run and none wait, so the running ones show that more will follow.
        Cost toCome = call.behind().plus(call.cost().times(limit.refillsSteadily() ? 0 : budget.running()));
        return known.margin()
                + certain
                + Math.min(known.unseen() + Math.max(unseenChat, forChat) - certain, toCome.in(known.unit()) / 2);
    }

    static int slots(Applicant call, Tier tier, Moment now) {
        Budget budget = tier.budget();
        int cap = budget.slots();
        if (cap == Budget.UNCAPPED || !leavesRoom(call, tier)) {
            return 0;
        }
        int forChat = cap < FEWEST_SLOTS
                ? 0
                : (budget.chat().isRecent(now) ? 1 : 0)
                        + (call.terms().priority() == Priority.BACKGROUND ? (int) (cap * BACKGROUND_SLOTS) : 0);
        // Calls that were cancelled may still hold slots at the provider.
        return (int) Math.min(cap - 1, forChat + (budget.slotsAreBelieved() ? forRetry(call) : 0));
    }

    /** In calls. One that has been refused twice waits for more room, since it has few attempts left. */
    private static double forRetry(Applicant call) {
        return call.attempts() < Applicant.FEW_ATTEMPTS_LEFT ? 0 : Math.pow(call.attempts() - 1, 2);
    }

    /** A call that chat is waiting behind must not wait for the room that is kept for chat. */
    private static boolean leavesRoom(Applicant call, Tier tier) {
        return call.isCautious() && !tier.order().hasChat();
    }
}
