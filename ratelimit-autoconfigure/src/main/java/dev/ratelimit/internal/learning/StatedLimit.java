package dev.ratelimit.internal.learning;

import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Bucket;
import dev.ratelimit.internal.budget.FixedWindow;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Level;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.SlidingWindow;
import dev.ratelimit.internal.budget.WeightedWindow;

/**
 * A limit as the provider's headers last reported it. {@link HeaderEstimator} makes each from the one before.
 *
 * @param level what was left when the newest answered request was admitted
 * @param number that request's place in the order of sending
 * @param beganAt from when our requests are known to count in that request's window
 * @param resetsAt the end of that request's window, if the limit has windows that turn
 * @param confirmed whether this reading agrees with an earlier one
 * @param lagSeconds how old readings are by the time that a newer one replaces them
 *
 * @param baseline an earlier reading, far enough back to measure against
 */
record StatedLimit(
        String key,
        Unit unit,
        Reading.Refill refill,
        double capacity,
        double windowSeconds,
        Level level,
        long number,
        Moment beganAt,
        Moment resetsAt,
        boolean confirmed,
        double lagSeconds,
        Others others,
        Baseline baseline) {

    /**
     * The share of the refill that others take.
     *
     * @param lately the most that they have taken, fading: those that read the same headers pause and start together
     */
    record Others(double now, double lately) {

        static final Others NONE = new Others(0, 0);

        double expected() {
            return Math.max(now, lately);
        }
    }

    /** {@code resetSeconds} is negative if the reading had none. */
    record Baseline(Level level, long number, double resetSeconds, Moment receivedAt) {}

    /** Calls overtake each other on the way, and a timer is never exact. */
    static final double JITTER_SECONDS = 0.05;

    /** Of refill that is kept for errors in our count. */
    private static final double MARGIN_SECONDS = 0.3;

    double perSecond() {
        return capacity / windowSeconds;
    }

    static boolean turns(Reading.Refill refill) {
        return refill == Reading.Refill.FIXED || refill == Reading.Refill.WEIGHTED;
    }

    /** A window's end is known to a second, so its start may have been a little earlier than it seems. */
    static Moment earliestTurn(Moment end, double window) {
        return end.plus(-window - Math.min(1, window / 10));
    }

    /** The limit as it stands after these charges. */
    Limit replay(Spending spending) {
        Limit limit = switch (refill) {
            case CONTINUOUS -> new Bucket(capacity, perSecond() * (1 - others.expected()), level);
            case FIXED -> new FixedWindow(capacity, windowSeconds, level.amount(), resetsAt);
            case WEIGHTED -> weighted(spending);
            case SLIDING -> new SlidingWindow(capacity, windowSeconds + JITTER_SECONDS);
        };
        if (refill == Reading.Refill.SLIDING) {
            Moment from = level.at().plus(-windowSeconds);
            // If less is in use than we have sent, it is our oldest requests that have left the window.
            double[] gone = {level.amount() - capacity};
            spending.forEach(unit, from, (sent, amount) -> gone[0] += isAfter(sent) ? 0 : amount);
            spending.forEach(unit, from, (sent, amount) -> {
                if (!isAfter(sent)) {
                    limit.take(Math.max(0, amount - Math.max(0, gone[0])), sent.at());
                    gone[0] -= amount;
                }
            });
            // Nothing says when others took their part, so it counts as just taken.
            limit.take(limit.left(level.at()) - level.amount(), level.at());
        }
        spending.forEach(unit, level.at(), (sent, amount) -> limit.take(isAfter(sent) ? amount : 0, sent.at()));
        return limit;
    }

    /** Only our own use of the last window is counted on to fade. Others' may be this window's. */
    private Limit weighted(Spending spending) {
        Moment turn = earliestTurn(resetsAt, windowSeconds);
        double toCome = Math.clamp(resetsAt.since(level.at()) / windowSeconds, Limit.ROUNDING, 1);
        double used = capacity - level.amount();
        double fading = Math.min(
                toCome * spending.between(unit, turn.plus(-windowSeconds), turn),
                Math.max(0, used - spending.between(unit, turn, level.at())));
        return new WeightedWindow(
                capacity, windowSeconds, new WeightedWindow.Counts(fading / toCome, used - fading, resetsAt));
    }

    private boolean isAfter(Sent sent) {
        return sent.at().isAfter(level.at()) || sent.number() > number;
    }

    /**
     * A reading is old when it arrives, and a neighbour may have taken all the refill since. Leaving that much unspent
     * costs nothing in the long run, since a bucket keeps it. Neighbours that read the same headers see the same
     * surplus too, so only our share of that is counted on.
     */
    KnownLimit known(Spending spending) {
        boolean bucket = refill == Reading.Refill.CONTINUOUS;
        double unseen = Math.min(capacity / 4, perSecond() * lagSeconds * (bucket ? 1 - others.now : others.now));
        double margin = bucket || refill == Reading.Refill.WEIGHTED
                ? Math.min(capacity / 4, perSecond() * MARGIN_SECONDS * (1 + others.expected()))
                : 0;
        // Those that read the same headers wait for their margin too, so it comes back at the full rate.
        margin -= Math.max(0, margin - Math.max(0, level.amount())) * others.now;
        double theirs = Math.max(0, level.amount() - unseen - margin) * (bucket ? others.expected() : 0);
        return new KnownLimit(
                key,
                unit,
                KnownLimit.Source.HEADER,
                replay(spending),
                windowSeconds,
                margin,
                unseen + theirs,
                level.at(),
                confirmed,
                unit == Unit.TOKENS && spending.costs().reserves());
    }
}
