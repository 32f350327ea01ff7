package dev.ratelimit.budget;

import org.jspecify.annotations.Nullable;

/** How many calls may run at once: the configured ceiling, or less after a concurrency refusal. */
public final class SlotCap extends Part {

    static final String KEY = "slots";

    private static final double FIRST_PROBE_ROUNDS = 6;
    private static final double MOST_ROUNDS = 48;
    private static final double GONE_FACTOR = 8;
    private static final double LIFE_SECONDS = 3600;

    private final int ceiling;
    /** 0 while nothing has been learned. */
    private double learned;
    /** The cap at the latest refusal. */
    private double refusedAbove;

    private double rounds = FIRST_PROBE_ROUNDS;
    private double successes;

    SlotCap(@Nullable Integer configured) {
        super(KEY);
        this.ceiling = configured == null ? Integer.MAX_VALUE : configured;
    }

    int cap(double now) {
        return isLearned(now) ? (int) learned : ceiling;
    }

    public boolean isLearned(double now) {
        return learned > 0 && learned < ceiling && now - version < LIFE_SECONDS;
    }

    /** The provider refused a call while this many earlier ones were running. */
    void refused(int running, double now) {
        double cap = Math.max(1, running);
        boolean probeFailed = isLearned(now) && learned > refusedAbove && cap >= refusedAbove - 1;
        if (probeFailed) {
            rounds = Math.min(MOST_ROUNDS, rounds * 2);
        }
        learned = probeFailed ? Math.max(cap, refusedAbove) : cap;
        refusedAbove = learned;
        successes = 0;
        changed(now);
    }

    /** A call succeeded while others waited for its slot. */
    void saturated(double now) {
        if (!isLearned(now)) {
            return;
        }
        boolean probing = learned > refusedAbove;
        // A small cap waits for more calls than rounds alone would give, to keep refusals rare.
        if (++successes >= (probing ? 2 : rounds) * Math.max(learned, probing ? 1 : 8)) {
            learned += Math.max(1, learned - refusedAbove);
            if (learned > GONE_FACTOR * Math.max(refusedAbove, 8)) {
                learned = 0;
                rounds = FIRST_PROBE_ROUNDS;
            }
            successes = 0;
            changed(now);
        }
    }

    void forget(double now) {
        learned = 0;
        changed(now);
    }

    @Override
    public void exchange(Fields fields) {
        super.exchange(fields);
        learned = fields.number("learned", learned);
        refusedAbove = fields.number("refusedAbove", refusedAbove);
        rounds = fields.number("rounds", rounds);
    }
}
