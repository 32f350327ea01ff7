package dev.ratelimit.budget;

import dev.ratelimit.Scope;
import java.util.List;
import java.util.concurrent.Executor;

/** Where budgets are kept in step. */
public interface BudgetStore {

    /** Keeps every budget in this process. */
    BudgetStore MEMORY = (scope, path, guard) -> (claim, now) -> claim.takeFrom(path, now);

    /**
     * Opens the ledger of one scope.
     *
     * @param path the model's budget, then those that enclose it
     * @param guard runs a task under the budgets' lock, then lets the scope's queue advance
     */
    Ledger open(Scope scope, List<Budget> path, Executor guard);

    /** Whether a shared store is out of reach, so that calls run on a local share. */
    default boolean degraded() {
        return false;
    }

    /** One scope's access to the store. Its methods are called under the lock and never block. */
    interface Ledger {

        /** Takes the claim's cost and a slot from every budget on the path, or from none. */
        void take(Claim claim, double now);

        /** The claim's call has ended or was never sent; also passes on what it taught. */
        default void release(Claim claim) {}

        /** Passes on what was learned outside a release. */
        default void publish() {}

        /** Passes on that an operator has reset the scope. */
        default void reset() {}

        /** Calls of this scope that run on other instances. */
        default int runningElsewhere() {
            return 0;
        }

        default void close() {}
    }
}
