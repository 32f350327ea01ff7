package dev.ratelimit.resilience;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Admission's taking of one call's permits, on this thread. Resilience4j's interfaces can neither mark a test nor give
 * a permit back, so our limiters learn the one and offer the other through this, whatever decorates them.
 */
final class Taking implements AutoCloseable {

    private static final ThreadLocal<@Nullable Taking> CURRENT = new ThreadLocal<>();

    private final boolean test;
    private final List<Runnable> refunds = new ArrayList<>(4);
    private boolean refusedByBudget;

    Taking(boolean test) {
        this.test = test;
        CURRENT.set(this);
    }

    /** Null when the application takes a permit for itself. */
    static @Nullable Taking current() {
        return CURRENT.get();
    }

    boolean isTest() {
        return test;
    }

    void took(boolean permitted, Runnable refund) {
        refusedByBudget = !permitted;
        if (permitted) {
            refunds.add(refund);
        }
    }

    /** Whether the latest refusal was our own budget's, and not that of the application's entry. */
    boolean refusedByBudget() {
        return refusedByBudget;
    }

    void refund() {
        refunds.forEach(Runnable::run);
    }

    @Override
    public void close() {
        CURRENT.set(null);
    }
}
