package dev.ratelimit.admission;

import org.jspecify.annotations.Nullable;

/** The handle of a request that waits. */
public interface Ticket {

    /** Leaves all queues. Returns how long it had waited, or null if a decision was made first. */
    @Nullable
    Waits cancel();
}
