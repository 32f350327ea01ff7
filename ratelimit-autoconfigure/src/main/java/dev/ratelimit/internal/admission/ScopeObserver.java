package dev.ratelimit.internal.admission;

import dev.ratelimit.Scope;

/** Hears of scopes, outside admission's lock. */
public interface ScopeObserver {

    /** Its set of limits has changed. */
    void changed(Scope scope);

    void evicted(Scope scope);
}
