package dev.ratelimit.budget;

/** Layout of the arrays that hold a cost or running totals: one place per {@link Unit}, then these. */
public final class Tally {

    static final int REQUESTS = 0;
    public static final int TOKENS = 1;
    static final int INPUT = 2;
    static final int OUTPUT = 3;
    static final int OUTPUT_CAP = 4;
    static final int REFUSED_REQUESTS = 5;
    static final int REFUSED_TOKENS = 6;
    /** Real minus estimated tokens. */
    public static final int SETTLED_TOKENS = 7;

    public static final int SIZE = 8;

    private Tally() {}

    /** What the provider took of a unit, given the totals up to a send and today's count of refusals. */
    static double accepted(Unit unit, double[] atSend, double[] current) {
        return unit == Unit.REQUESTS
                ? atSend[REQUESTS] - current[REFUSED_REQUESTS]
                : atSend[TOKENS] + atSend[SETTLED_TOKENS] - current[REFUSED_TOKENS];
    }
}
