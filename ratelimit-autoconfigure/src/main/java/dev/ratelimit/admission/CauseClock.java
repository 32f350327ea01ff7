package dev.ratelimit.admission;

import dev.ratelimit.WaitCause;

/**
 * The seconds that a scope has spent under each cause. It changes only with the cause, so the tickets that are
 * queued in the meantime share one, and each needs just two readings however often the cause changes.
 */
record CauseClock(double[] before, WaitCause cause, double since) {

    static final CauseClock START = new CauseClock(new double[WaitCause.values().length], WaitCause.RAMP, 0);

    double read(int index, double now) {
        return before[index] + (index == cause.ordinal() ? now - since : 0);
    }

    CauseClock under(WaitCause next, double now) {
        if (next == cause) {
            return this;
        }
        double[] totals = before.clone();
        totals[cause.ordinal()] += now - since;
        return new CauseClock(totals, next, now);
    }
}
