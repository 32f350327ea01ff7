package dev.ratelimit.internal.learning;

import org.jspecify.annotations.Nullable;

/**
 * What an answer says of limits beyond its readings.
 *
 * @param rate a limit per second that an error names
 * @param resetSeconds until a spent quota is back
 * @param slots the calls that may run at once
 */
public record Statement(
        @Nullable Double rate,
        @Nullable Double resetSeconds,
        @Nullable Integer slots) {

    public static final Statement NONE = new Statement(null, null, null);
}
