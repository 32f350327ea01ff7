package dev.ratelimit.internal.learning;

import org.jspecify.annotations.Nullable;

/**
 * What an answer says of limits beyond its readings.
 *
 * @param resetSeconds until a spent quota is back
 * @param slots the calls that may run at once
 * @param inputQuota the input tokens that a whole minute allows, if an error names them; else 0
 */
public record Statement(
        @Nullable Double resetSeconds, @Nullable Integer slots, double inputQuota) {

    public static final Statement NONE = new Statement(null, null, 0);

    /** Whether a prompt of this size could never pass. */
    public boolean rulesOut(double tokens) {
        return inputQuota > 0 && tokens > inputQuota;
    }
}
