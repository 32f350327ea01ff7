package dev.ratelimit.internal.admission;

import dev.ratelimit.Refusal;
import dev.ratelimit.WaitCause;
import org.jspecify.annotations.Nullable;

/** What admission tells a request, outside its lock. After at most one {@link Waiting} comes exactly one of the others. */
public sealed interface Decision {

    ScopeSpec spec();

    /** It could not go at once. {@code cappedTenant} is its tenant, if that one's caps hold it. */
    record Waiting(
            ScopeSpec spec, WaitCause cause, @Nullable String cappedTenant) implements Decision {}

    record Granted(ScopeSpec spec, Waits waits, Permit permit) implements Decision {}

    /** One target cannot be served, and the request has left all queues. */
    record Refused(ScopeSpec spec, Waits waits, Refusal refusal) implements Decision {}

    /** A target that asked to know has met an open breaker, and the request has left all queues. */
    record Outage(ScopeSpec spec, Waits waits) implements Decision {}
}
