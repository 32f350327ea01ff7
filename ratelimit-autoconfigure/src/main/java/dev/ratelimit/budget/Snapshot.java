package dev.ratelimit.budget;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one response says about limits.
 *
 * @param receivedAt when its headers arrived
 * @param toClockMinute seconds from then to the provider's next clock minute; known for errors only
 * @param statedRate a limit per second that an error's text names without saying what is left
 */
public record Snapshot(
        List<Reading> readings,
        double receivedAt,
        @Nullable Double toClockMinute,
        @Nullable Double statedRate) {

    public static Snapshot empty(double now) {
        return new Snapshot(List.of(), now, null, null);
    }
}
