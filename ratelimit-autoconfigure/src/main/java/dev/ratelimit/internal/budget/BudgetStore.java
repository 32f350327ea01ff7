package dev.ratelimit.internal.budget;

import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Where the budgets of several instances are kept in step. */
public interface BudgetStore {

    /** Keeps every budget in this process. */
    BudgetStore MEMORY = (scope, path, local) -> null;

    /**
     * Opens the ledger of one scope, or returns null if there is nothing to keep in step. It must not call out.
     *
     * @param path the names of the model's budget and of those that enclose it
     */
    @Nullable
    Ledger open(Scope scope, List<String> path, Local local);

    /** Whether a shared store is out of reach, so that calls run on a local share. */
    default boolean degraded() {
        return false;
    }

    /** Tells the other instances of a pause, as soon as that can be done. */
    default void share(PauseRule pause) {}

    /** The listener hears of all instances' pauses, the oldest first, and of each many times. */
    default void onPauses(Consumer<PauseRule> listener) {}

    /** One scope's access to the store. Its methods never block, and are called outside the budgets' lock. */
    interface Ledger {

        /** Asks that a cost and a slot, which have been taken here, be booked for all instances or not at all. */
        void book(Booking booking);

        /** The booked call has ended or was never sent. */
        void release(Booking booking, boolean refused);

        /** The scope has learned something that others should know. */
        void changed();

        void close();
    }

    /** One call's request to the store, which gets exactly one of the two answers. */
    interface Booking {

        Cost cost();

        /** Whether it may spend what batches leave, and goes first for a slot. */
        boolean urgent();

        /** Whether it passes holds and all limits but configured ones. */
        boolean probe();

        void granted();

        void denied(WaitCause cause, double retrySeconds);
    }

    /** The store's way back to the scope. */
    interface Local {

        /** Runs a short step on the scope's budgets under their lock, and then lets its queues advance. Does nothing once the scope has gone. */
        void update(BiConsumer<List<Budget>, Moment> step);

        /** For the scope's estimators. */
        void sentElsewhere(Cost cost);

        void provenPace(double perSecond);
    }
}
