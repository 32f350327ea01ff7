package dev.ratelimit.admission;

import dev.ratelimit.WaitEstimate;
import org.jspecify.annotations.Nullable;

/** The handle of a request that waits. */
public interface Ticket {

    /** Leaves all queues. Returns how long it had waited, or null if a decision was made first. */
    @Nullable
    Waits cancel();

    /** The rest of its wait, as things stand; null once a decision has been made. */
    @Nullable
    WaitEstimate expected();
}
