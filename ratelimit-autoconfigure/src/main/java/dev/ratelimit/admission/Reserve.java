package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.budget.Bucket;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.ChatDemand;
import dev.ratelimit.budget.Hold;
import dev.ratelimit.budget.KnownLimit;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.SlidingWindow;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.learning.TokenCosts;

/**
 * What a call must leave of a limit, so that chat always has room and our count may be a little off.
 *
 * <p>What is held for chat follows its recent demand. What is held just in case, for a neighbour or for chat that has
 * not come yet, is never more than half of what waits behind the call. So it is free while the queue is long, it is
 * spent by the time that the job ends, and a call that comes alone never waits for it.
 */
final class Reserve {

    /** Of a bucket's refill that background work leaves for chat that has not come yet. */
    private static final double BACKGROUND_SECONDS = 3;

    /** The same for a window, as a share of it. It runs down to nothing just before the window ends. */
    private static final double BACKGROUND_SHARE = 0.1;

    private static final double LAST_SECONDS = 2;

    /** And for slots, as a share of them. */
    private static final double BACKGROUND_SLOTS = 0.02;

    /** With fewer slots than this, one held for chat would cost the batch too much. */
    private static final int FEWEST_SLOTS = 4;

    private Reserve() {}

    static double of(KnownLimit known, ChatDemand chat, Priority priority, double behind, Moment now) {
        Limit limit = known.limit();
        double drySeconds = limit instanceof Bucket
                ? 0
                : limit instanceof SlidingWindow
                        ? known.windowSeconds() / 2
                        : Math.max(0, limit.resetsAt(now).since(now) - LAST_SECONDS);
        double unseenChat = priority != Priority.BACKGROUND || known.source() == KnownLimit.Source.CONFIGURED
                ? 0
                : limit instanceof Bucket
                        ? Math.min(limit.capacity() / 4, BACKGROUND_SECONDS * limit.perSecond())
                        : known.windowSeconds() > Hold.LONG_SECONDS
                                ? 0
                                : BACKGROUND_SHARE * limit.perSecond() * drySeconds;
        double forChat = Math.min(
                limit.capacity() / 2, chat.reserve(known.unit(), Math.min(Hold.LONG_SECONDS, drySeconds), now));
        // A bucket that chat finds short is soon back, so its room for chat is mostly just in case.
        double certain = limit instanceof Bucket ? forChat / 4 : forChat;
        return known.margin()
                + certain
                + Math.min(known.unseen() + Math.max(unseenChat, forChat) - certain, behind / 2);
    }

    /** For an estimate of tokens that may be too low. */
    static double forError(KnownLimit known, TokenCosts costs, double amount) {
        return known.source() == KnownLimit.Source.HEADER && known.unit() != Unit.REQUESTS
                ? 2 * costs.error() * amount
                : 0;
    }

    static int slots(Budget budget, Priority priority, Moment now) {
        int cap = budget.slots();
        return cap < FEWEST_SLOTS || cap == Budget.UNCAPPED
                ? 0
                : (budget.chat().isRecent(now) ? 1 : 0)
                        + (priority == Priority.BACKGROUND ? (int) (cap * BACKGROUND_SLOTS) : 0);
    }
}
