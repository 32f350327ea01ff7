package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.budget.Demand;
import dev.ratelimit.budget.Moment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One attempt's request to be sent.
 *
 * @param call is the same for all attempts of a call, and orders calls by arrival
 * @param attempts those that the call has already made
 * @param targets where it may go, in order of preference; the first that has room wins
 */
public record Request(long call, Terms terms, int attempts, List<Target> targets) {

    /**
     * What holds for every attempt of a call.
     *
     * @param priority its rank in the queue
     * @param patience the priority whose patience it has with a scope that makes no progress
     * @param key a newer call of the same tenant with this key replaces it
     */
    public record Terms(
            Priority priority,
            Priority patience,
            String tenant,
            @Nullable String key,
            Demand demand,
            int bytes,
            Moment deadline,
            @Nullable ConnectionPool pool) {

        public Terms withoutConnection() {
            return new Terms(priority, patience, tenant, key, demand, bytes, deadline, null);
        }
    }

    /**
     * One scope that may serve it.
     *
     * @param hintUntil the part of the time before {@code notBefore} that the provider asked for
     * @param afterFailure whether it follows a 5xx or a network failure, and so needs retry budget
     * @param leavesOnOutage whether the call wants to be told of an open breaker instead of waiting for it
     */
    public record Target(
            ScopeSpec spec, Moment notBefore, Moment hintUntil, boolean afterFailure, boolean leavesOnOutage) {}
}
