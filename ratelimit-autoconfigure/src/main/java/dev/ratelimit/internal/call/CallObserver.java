package dev.ratelimit.internal.call;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.Scope;
import dev.ratelimit.internal.admission.Waits;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Usage;
import org.jspecify.annotations.Nullable;

/** Follows calls for meters and traces. */
public interface CallObserver {

    /** {@code parent} is the caller's observation, where it is not on the thread. */
    Trace started(Scope scope, Priority priority, @Nullable Object parent);

    /** A call that had spent its attempts has been made again. */
    void repeated(Scope scope);

    /** Tenants have caps, and a call has named none. */
    void untenanted(Scope scope);

    /** One logical call. */
    interface Trace {
        void waited(Scope scope, Waits waits);

        /** {@code requests} is above 1 where the client repeated the attempt by itself. */
        void attempted(Scope scope, Diagnosis diagnosis, int requests, Cost estimate, @Nullable Usage usage);

        void ended(CallOutcome outcome);

        /** Makes this call the current observation of the thread, until the result is closed. */
        AutoCloseable openScope();
    }
}
