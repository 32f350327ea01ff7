package dev.ratelimit.internal.admission;

import dev.ratelimit.WaitCause;
import java.util.Arrays;

/** Seconds of waiting, by cause. Immutable. */
public final class Waits {

    static final Waits NONE = new Waits(new double[WaitCause.values().length]);

    private final double[] seconds;

    private Waits(double[] seconds) {
        this.seconds = seconds;
    }

    public double of(WaitCause cause) {
        return seconds[cause.ordinal()];
    }

    public double total() {
        return this == NONE ? 0 : Arrays.stream(seconds).sum();
    }

    Waits plus(WaitCause cause, double more) {
        if (more <= 0) {
            return this;
        }
        double[] sum = seconds.clone();
        sum[cause.ordinal()] += more;
        return new Waits(sum);
    }

    /** Adds what has passed between two running totals. */
    Waits plusBetween(Waits earlier, Waits later) {
        if (earlier == later) {
            return this;
        }
        double[] sum = seconds.clone();
        Arrays.setAll(sum, i -> seconds[i] + Math.max(0, later.seconds[i] - earlier.seconds[i]));
        return new Waits(sum);
    }
}
