package dev.ratelimit.learning;

import dev.ratelimit.budget.Bucket;
import dev.ratelimit.budget.Cost;
import dev.ratelimit.budget.Level;

/**
 * How fast a scope may raise its load.
 *
 * <p>Running into a limit costs one round trip's worth of calls, so the pace starts low and doubles only while it is
 * what holds calls back. Pace that goes unused is saved up, so a warm scope takes a burst at once.
 *
 * @param share what stated limits allow in a second, which may always go at once; 0 while none is stated
 */
record Pace(double perSecond, double share, boolean answered) {

    /** About what the smallest paid tiers hold. */
    private static final double START = 20;

    private static final double DOUBLING_SECONDS = 0.75;

    /** Before the first answer, which may be many seconds away, the wait itself costs time too. */
    private static final double FIRST_DOUBLING_SECONDS = 0.4;

    /** A call of several times this many tokens runs into a token limit that much sooner, so it raises the pace less. */
    private static final double USUAL_TOKENS = 500;

    private static final double MOST_WEIGHT = 3;

    /** Before any answer nothing bounds the overshoot but this: fifteen calls in a round trip of 100 ms. */
    private static final double MOST_UNANSWERED = 150;

    private static final double SAVED_SECONDS = 10;

    /** Enough slack that a late timer costs no throughput. */
    private static final double TIMER_SECONDS = 0.01;

    static final Pace COLD = new Pace(START, 0, false);

    /** A call that the pace had held back has gone. Such calls come at the pace itself, so equal steps make it double. */
    Pace raised(Cost cost) {
        double seconds = answered
                ? DOUBLING_SECONDS
                : FIRST_DOUBLING_SECONDS * Math.max(1, Math.min(MOST_WEIGHT, cost.input() / USUAL_TOKENS));
        double raised = perSecond + Math.log(2) / seconds;
        return new Pace(answered ? raised : Math.max(perSecond, Math.min(MOST_UNANSWERED, raised)), share, answered);
    }

    Pace answered(double statedShare) {
        return new Pace(Math.max(perSecond, statedShare), statedShare, true);
    }

    /** After trouble, work resumes at a rate that is known to be safe. */
    Pace restarted(double safe) {
        return new Pace(Math.max(START, safe), share, answered);
    }

    /** With {@code wary}, where a limit is near or only guessed, nothing is saved up. */
    Bucket bucket(boolean wary, Level level) {
        return new Bucket(1 + perSecond * (wary ? TIMER_SECONDS : SAVED_SECONDS), perSecond, level);
    }
}
