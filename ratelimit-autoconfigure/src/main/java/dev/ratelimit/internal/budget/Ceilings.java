package dev.ratelimit.internal.budget;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Limits from the configuration; null where there is none.
 *
 * @param period seconds that the requests and tokens are counted over
 * @param also ceilings over other periods
 * @param burst seconds of that rate that may go at once
 */
public record Ceilings(
        @Nullable Long requests,
        @Nullable Long tokens,
        double period,
        double burst,
        @Nullable Integer concurrent,
        List<Ceilings> also) {

    public static final Ceilings NONE = new Ceilings(null, null, 60, 1, null, List.of());

    public static Ceilings slots(int concurrent) {
        return new Ceilings(null, null, NONE.period, NONE.burst, concurrent, List.of());
    }

    public boolean isEmpty() {
        return requests == null && tokens == null && concurrent == null && also.isEmpty();
    }
}
