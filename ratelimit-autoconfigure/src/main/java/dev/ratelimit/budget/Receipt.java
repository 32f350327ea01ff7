package dev.ratelimit.budget;

import java.util.Arrays;

/** A budget's counters just after one send, which is what that send's answer has to be read against. */
public final class Receipt {

    final double[] cost;
    final double[] totals;
    final int generation;
    private final Limit[] limits;
    private final double[] marks;
    double sentAt;
    /** Other calls that were running then. */
    int running;

    boolean refused;

    Receipt(double[] cost, double[] totals, Limit[] limits, int generation) {
        this.cost = cost;
        this.totals = totals.clone();
        this.limits = limits;
        this.generation = generation;
        this.marks = new double[limits.length];
        for (int i = 0; i < limits.length; i++) {
            marks[i] = limits[i].used;
        }
    }

    public double sentAt() {
        return sentAt;
    }

    double sequence() {
        return totals[Tally.REQUESTS];
    }

    boolean knows(Limit limit) {
        return Arrays.asList(limits).contains(limit);
    }

    /** The limit's counter after this send, worked out from the totals if the limit is younger. */
    double mark(Limit limit, double[] current) {
        for (int i = 0; i < limits.length; i++) {
            if (limits[i] == limit) {
                return marks[i];
            }
        }
        int unit = limit.unit.ordinal();
        return limit.used - (current[unit] - totals[unit]);
    }
}
