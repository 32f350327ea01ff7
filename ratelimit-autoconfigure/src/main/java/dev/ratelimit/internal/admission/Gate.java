package dev.ratelimit.internal.admission;

import dev.ratelimit.internal.budget.Moment;
import org.jspecify.annotations.Nullable;

/** One thing that can hold a call back. {@link Gates} lists them all. A gate only reads. */
interface Gate {

    /** When the call may pass this gate of one of its tiers; null if it may now. */
    @Nullable
    Wait readyAt(Applicant call, Tier tier, Moment now);
}
