package dev.ratelimit.admission;

import dev.ratelimit.Scope;
import java.util.List;
import java.util.function.DoubleSupplier;

/** Hears of the scopes that get their own meters. Called outside the lock, in order. */
public interface ScopeObserver {

    /** A live view of one limit. */
    record LiveLimit(String label, DoubleSupplier limit, DoubleSupplier remaining) {}

    /** The scope is new, or its set of limits has changed. */
    void limits(Scope scope, List<LiveLimit> limits);

    void evicted(Scope scope);
}
