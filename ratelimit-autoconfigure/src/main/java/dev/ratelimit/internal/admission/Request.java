package dev.ratelimit.internal.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.usage.Price;
import dev.ratelimit.internal.usage.Tenant;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One attempt's request to be sent.
 *
 * @param call is the same for all attempts of a call, and orders calls by arrival
 * @param attempts those that the call has already made
 * @param targets where it may go, in order of preference; the first that has room wins
 */
public record Request(long call, Terms terms, int attempts, List<Target> targets) {

    /** What a call does not wait for. */
    public enum Exemption {
        NONE,
        /** Our own caution: the ramp, the size of the client's pool, and reserves. */
        CAUTION,
        /** That and slots too, since the call that it is a part of holds one and waits for it. */
        SLOTS
    }

    /** What a call does when it meets an open breaker. */
    public enum OnOutage {
        WAIT,
        /** It leaves the queue, with a {@link Decision.Outage}. */
        LEAVE,
        /** It goes all the same, because its caller must hear soon and it has nowhere else to go. */
        GO
    }

    /**
     * What holds for every attempt of a call.
     *
     * @param priority its rank in the queue
     * @param patience the priority whose patience it has with a scope that makes no progress
     * @param capped whose caps it counts toward: its tenant's, and then the application's
     * @param key a newer call of the same tenant with this key replaces it
     * @param nested whether it is a part of a running call to any provider, and so cannot wait for that one's share of a cap
     * @param waitsOut the blocks that it waits for the end of, where other calls are refused
     */
    public record Terms(
            Priority priority,
            Priority patience,
            String tenant,
            List<Tenant> capped,
            @Nullable String key,
            Demand demand,
            int bytes,
            Moment deadline,
            @Nullable ConnectionPool pool,
            Exemption exemption,
            boolean nested,
            Set<Refusal.Reason> waitsOut) {}

    /**
     * One scope that may serve it.
     *
     * @param hintUntil the part of the time before {@code notBefore} that the provider asked for
     * @param afterFailure whether it follows a 5xx or a network failure, and so needs retry budget
     *
     */
    public record Target(
            ScopeSpec spec,
            Price price,
            Moment notBefore,
            Moment hintUntil,
            boolean afterFailure,
            OnOutage onOutage,
            Role role) {}

    /**
     * What a target is to its call.
     *
     * @param own whether the caller sent the call there
     */
    public record Role(Kind kind, boolean own, boolean failedThisCall) {

        /** A pool's members are chosen by their load, and other targets in their order. */
        public enum Kind {
            MEMBER,
            MEMBER_WITH_CACHE,
            IN_ORDER
        }

        boolean isAlternative() {
            return kind == Kind.IN_ORDER && !own;
        }
    }
}
