package dev.ratelimit.internal.admission;

import dev.ratelimit.Refusal;
import dev.ratelimit.WaitEstimate;
import org.jspecify.annotations.Nullable;

/** The handle of a request that waits. */
public interface Ticket {

    /** Leaves all queues. Returns how long it had waited, or null if a decision was made first. */
    @Nullable
    Waits cancel();

    /** It may wait no longer. It is sent if only our own caution holds it back, and else refused for this reason. */
    void sendOrRefuse(Refusal.Reason reason);

    /** The rest of its wait, as things stand; null once a decision has been made. */
    @Nullable
    WaitEstimate expected();
}
