package dev.ratelimit.budget;

import org.jspecify.annotations.Nullable;

/** A time during which a scope sends nothing, or only probes. Bad news extends it; only newer good news lifts it. */
public final class Pause extends Part {

    static final String KEY = "pause";

    /** One response pauses a scope for this long at most; a longer wait is a block, which is probed. */
    public static final double LONGEST_SECONDS = 120;

    private static final double PROBE_SECONDS = 10;
    /** What two readings of one time may differ by, having gone through a store's clock. */
    private static final double SKEW_SECONDS = 0.005;

    private static final double UNDATED_BLOCK_SECONDS = 3600;

    /** Why nothing is sent. Later ones outrank earlier ones, and the order is part of the stored format. */
    public enum Why {
        BACKOFF,
        HINT,
        LONG_HINT,
        QUOTA,
        BILLING,
        OPERATOR
    }

    private Why why = Why.BACKOFF;
    private double until = Double.NEGATIVE_INFINITY;
    private boolean dated;
    private double setAt = Double.NEGATIVE_INFINITY;
    private double liftedAt = Double.NEGATIVE_INFINITY;
    private double probedAt = Double.NEGATIVE_INFINITY;

    Pause() {
        super(KEY);
    }

    /** Pauses for the given seconds, or for an hour of probing when no time is known. */
    public void start(Why reason, @Nullable Double seconds, double now) {
        double end = now + (seconds == null ? UNDATED_BLOCK_SECONDS : seconds);
        boolean held = why == Why.OPERATOR && until > now;
        if (reason == Why.OPERATOR || held) {
            // An operator's pause is not probed, so no block may lend it its length. The next call finds the block
            // again.
            liftedAt = reason == Why.OPERATOR ? now : liftedAt;
            until = reason == Why.OPERATOR ? now : until;
            end = reason == Why.OPERATOR ? end : Math.min(end, now + LONGEST_SECONDS);
        }
        boolean outranks = until <= now || reason.compareTo(why) > 0;
        if (outranks || (end > until && (reason == why || !isBlock()))) {
            why = outranks ? reason : why;
            until = Math.max(until, end);
            dated = seconds != null && reason != Why.BACKOFF && reason != Why.OPERATOR;
        }
        setAt = now;
        probedAt = now;
        changed(now);
    }

    /** A call that was sent after the latest bad news has succeeded, so a block is over. */
    void succeeded(double sentAt, double now) {
        if (until > now && isBlock() && sentAt > setAt) {
            lift(now);
        }
    }

    public void lift(double now) {
        until = now;
        liftedAt = now;
        changed(now);
    }

    /** Takes the turn to probe, which comes every ten seconds. */
    public boolean tryProbe(double lastNewsAt, double now) {
        if (now - Math.max(probedAt, lastNewsAt) < PROBE_SECONDS) {
            return false;
        }
        probedAt = now;
        changed(now);
        return true;
    }

    public double remaining(double now) {
        return Math.max(0, until - now);
    }

    public Why why() {
        return why;
    }

    public boolean isBlock() {
        return why == Why.LONG_HINT || why == Why.QUOTA || why == Why.BILLING;
    }

    /** Whether the provider gave the end. */
    public boolean dated() {
        return dated;
    }

    /** When the latest bad news arrived. */
    public double setAt() {
        return setAt;
    }

    public double until() {
        return until;
    }

    public double liftedAt() {
        return liftedAt;
    }

    @Override
    public void exchange(Fields fields) {
        super.exchange(fields);
        double otherUntil = fields.time("until", until);
        Why otherWhy =
                Why.values()[(int) Math.max(0, Math.min(Why.values().length - 1, fields.number("why", why.ordinal())))];
        boolean otherDated = fields.flag("dated", dated);
        liftedAt = Math.max(liftedAt, fields.time("liftedAt", liftedAt));
        probedAt = Math.max(probedAt, fields.time("probedAt", probedAt));
        // Another instance's shorter pause must not cut ours short, nor one from before a lift come back.
        boolean lifted = fields.time("setAt", setAt) < liftedAt - SKEW_SECONDS
                && otherUntil > Math.max(until, liftedAt) + SKEW_SECONDS;
        if (lifted || (otherUntil < until - 0.1 && liftedAt <= setAt)) {
            changed(version + 1e-3);
        } else {
            until = otherUntil;
            why = otherWhy;
            dated = otherDated;
        }
        setAt = Math.max(setAt, fields.time("setAt", setAt));
    }
}
