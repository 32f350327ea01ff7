package dev.ratelimit.learning;

import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.Set;

/** What the scopes of one base URL know of each other. Its owner guards it with a lock. */
public final class ProviderMemory {

    /** The busiest scopes among which a shared quota is looked for. */
    private static final int MOST_BUSY = 16;

    /** A new key may be on a smaller tier than the last, so only this much is taken on trust. */
    private static final double MOST_INHERITED = 32;

    private final Set<StatedLimits> busy = new LinkedHashSet<>();
    private double burst = 1;

    /** The calls that a new scope may send at once. */
    double burst() {
        return burst;
    }

    /** What the latest scope to answer has shown that it may send at once. */
    void proven(double calls) {
        burst = Math.max(1, Math.min(MOST_INHERITED, calls));
    }

    void sent(StatedLimits scope) {
        busy.remove(scope);
        busy.add(scope);
        if (busy.size() > MOST_BUSY) {
            busy.remove(busy.iterator().next());
        }
    }

    void forget(StatedLimits scope) {
        busy.remove(scope);
    }

    Collection<StatedLimits> busy() {
        return busy;
    }
}
