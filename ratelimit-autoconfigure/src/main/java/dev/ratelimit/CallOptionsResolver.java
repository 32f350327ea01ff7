package dev.ratelimit;

import org.jspecify.annotations.Nullable;

/** Declare one as a bean to give every call options, such as the logged-in user as its tenant. A call's own outrank them, but a tenant in a request header does not. */
@FunctionalInterface
public interface CallOptionsResolver {

    /** Runs on the thread that starts a call or hands work to another, and must not block. Null gives none. */
    @Nullable
    CallOptions resolve();
}
