package dev.ratelimit.internal.budget;

import dev.ratelimit.budget.Unit;

/**
 * What interactive calls have lately asked of a budget, and so what other calls leave them.
 *
 * <p>A bucket refills by itself, so room for two large turns is enough. A window does not, so it keeps what chat is
 * likely to need before it ends. That falls as the end comes near, and the batch gets the rest before it is lost.
 *
 * @param total the sum of their costs, fading with time
 * @param largest the largest of them, fading likewise
 */
public record ChatDemand(Cost total, Cost largest, Moment first, Moment last) {

    public static final ChatDemand NONE = new ChatDemand(Cost.NONE, Cost.NONE, Moment.LONG_AGO, Moment.LONG_AGO);

    private static final double MEMORY_SECONDS = 60;

    /** Turns come at random, so a window keeps this many standard deviations more than their average. */
    private static final double DEVIATIONS = 3;

    /** One turn is no rate; it is spread over at least this long. */
    private static final double SHORTEST_SPAN_SECONDS = 10;

    public ChatDemand plus(Cost cost, Moment now) {
        double fade = fade(now);
        Cost faded = largest.times(fade);
        Cost most = new Cost(
                1,
                Math.max(faded.tokens(), cost.tokens()),
                Math.max(faded.input(), cost.input()),
                Math.max(faded.output(), cost.output()));
        return new ChatDemand(total.times(fade).plus(cost), most, isRecent(now) ? first : now, now);
    }

    public boolean isRecent(Moment now) {
        return now.since(last) < 2 * MEMORY_SECONDS;
    }

    /** What to leave of a limit from which nothing comes back for this long. */
    public double reserve(Unit unit, double drySeconds, Moment now) {
        if (!isRecent(now)) {
            return 0;
        }
        double span = MEMORY_SECONDS * -Math.expm1(-Math.max(SHORTEST_SPAN_SECONDS, now.since(first)) / MEMORY_SECONDS);
        double expected = total.in(unit) * fade(now) / span * drySeconds;
        return 2 * largest.in(unit) + expected + DEVIATIONS * Math.sqrt(expected * largest.in(unit));
    }

    private double fade(Moment now) {
        return Math.exp(-now.since(last) / MEMORY_SECONDS);
    }
}
