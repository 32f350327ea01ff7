package dev.ratelimit.internal.learning;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.Unit;

/**
 * One way in which a provider may count load. A hidden limit is a threshold on such a measure.
 *
 * @param parameter a bucket's refill per second, or a window's seconds
 * @param countsRefused whether refused requests add to the load too
 */
public record Measure(Kind kind, Unit unit, double parameter, boolean countsRefused) {

    /** The kinds of hidden limit. */
    public enum Kind {
        /** No limit on load: each request is refused or not by its own size. */
        SIZE,
        SLOTS,
        BUCKET,
        CLOCK_WINDOW,
        SLIDING_WINDOW,
        WEIGHTED_WINDOW
    }

    Measure with(double changed) {
        return new Measure(kind, unit, changed, countsRefused);
    }

    /** Whether a provider could count this way. Slots count calls, and a size is in tokens. */
    boolean makesSense() {
        return kind == Kind.SLOTS ? isPlain() : kind != Kind.SIZE || unit == Unit.TOKENS;
    }

    boolean isPlain() {
        return unit == Unit.REQUESTS && !countsRefused;
    }

    /** Whether its parameter may be any number. A window on the clock has one of a few usual lengths. */
    boolean hasFreeParameter() {
        return kind == Kind.BUCKET || kind == Kind.SLIDING_WINDOW;
    }

    public boolean isRate() {
        return kind != Kind.SIZE && kind != Kind.SLOTS;
    }

    /** Whether a refusal in these words can be for this measure. */
    boolean admits(Diagnosis.Kind refusal) {
        return switch (refusal) {
            case CONCURRENCY -> kind == Kind.SLOTS;
            case REQUEST_RATE -> kind != Kind.SLOTS && unit == Unit.REQUESTS;
            case TOKEN_RATE -> kind != Kind.SLOTS && unit == Unit.TOKENS;
            default -> true;
        };
    }
}
