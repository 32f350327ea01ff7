package dev.ratelimit.budget;

import org.jspecify.annotations.Nullable;

/**
 * Limits from the configuration; null where there is none.
 *
 * @param period seconds that the requests and tokens are counted over
 * @param burst seconds of that rate that may go at once
 */
public record Ceilings(
        @Nullable Long requests,
        @Nullable Long tokens,
        double period,
        double burst,
        @Nullable Integer concurrent) {

    public static final Ceilings NONE = new Ceilings(null, null, 60, 1, null);

    public static Ceilings slots(int concurrent) {
        return new Ceilings(null, null, NONE.period, NONE.burst, concurrent);
    }

    public boolean isEmpty() {
        return requests == null && tokens == null && concurrent == null;
    }
}
