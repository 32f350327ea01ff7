package dev.ratelimit;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** Declare one as a bean to follow calls. It may run on an event loop, so it must not block. */
public interface RateLimitListener {

    /** A call starts to wait, for its first attempt or for a retry. */
    default void onWait(Wait wait) {}

    /**
     * A call ended.
     *
     * @param key the call's key, if it has one
     */
    default void onOutcome(CallOutcome outcome, @Nullable String key) {}

    /**
     * The start of a wait.
     *
     * @param key the call's key, if it has one
     * @param availableAt present only when the provider gave a time
     */
    record Wait(
            Scope scope,
            Priority priority,
            @Nullable String key,
            WaitCause cause,
            @Nullable Instant availableAt) {}
}
