package dev.ratelimit.internal.resilience;

import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Moment;
import java.util.function.BiFunction;

/** Access by name to budgets, which come and go while their entries in a registry may stay. */
public interface Budgets {

    /** Runs a short step under the budgets' lock; {@code absent} stands for its result if there is no such budget just now. */
    <T> T with(String name, BiFunction<Budget, Moment, T> step, T absent);

    /** The calls that wait for this budget. */
    int waiting(String name);

    /** Room has been made that admission does not know of. */
    void freed(String name);
}
