package dev.ratelimit.internal.call;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.Scope;
import org.jspecify.annotations.Nullable;

/** One item of a batch, as its calls see it. They tell it where they are, and the batch sets its width by that. */
public interface WorkItem {

    /** Where a call is. */
    enum Stage {
        /** It has not begun, or has ended. */
        NONE,
        QUEUED,
        QUEUED_AGAIN,
        SENT
    }

    void moved(Stage from, Stage to, Scope scope);

    void ended(CallOutcome outcome, RateLimitListener.@Nullable Usage usage);
}
