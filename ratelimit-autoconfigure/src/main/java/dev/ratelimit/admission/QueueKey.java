package dev.ratelimit.admission;

import dev.ratelimit.Scope;
import org.jspecify.annotations.Nullable;

/**
 * Calls of one scope share a queue if the same things can hold them back. So a call that waits for its own client's
 * connections, for retry budget or for the background share holds up no call that needs none of these.
 */
record QueueKey(Scope scope, @Nullable ConnectionPool pool, Stage stage, boolean sharedOut) {

    /** Which attempt a call waits for. */
    enum Stage {
        FIRST,
        AFTER_REFUSAL,
        AFTER_FAILURE
    }
}
