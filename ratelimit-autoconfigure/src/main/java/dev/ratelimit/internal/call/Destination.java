package dev.ratelimit.internal.call;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.internal.admission.ScopeSpec;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.provider.ResponseHead;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One place that a call may be sent to, and what the call has learned about it. */
final class Destination {

    final Endpoint endpoint;
    final Addressee addressee;
    ScopeSpec spec;
    /** Null for the call's own provider. */
    final FallbackRule.@Nullable Alternative alternative;

    @Nullable
    FallbackRule rule;

    List<Destination> alternatives = List.of();
    /** For the call's own place: the members of its pool, in the order in which it prefers them. */
    List<Destination> pool = List.of();

    boolean pooled;

    /** It is the member that the call's prompt is likeliest to be cached at. */
    boolean cached;

    /** An attempt of the call has failed here. */
    boolean failed;
    /** The call has met an open breaker here. */
    boolean down;

    /** Why the call may come here. */
    CallOutcome.@Nullable FallbackCause cause;
    /** What went wrong here that its rule applies to. */
    CallOutcome.@Nullable FallbackCause trouble;

    boolean closed;
    Moment notBefore = Moment.LONG_AGO;
    Moment hintUntil = Moment.LONG_AGO;
    boolean afterFailure;

    Destination(Endpoint endpoint, Addressee addressee, FallbackRule.@Nullable Alternative alternative) {
        this.endpoint = endpoint;
        this.addressee = addressee;
        this.alternative = alternative;
        this.spec = currentSpec();
    }

    private ScopeSpec currentSpec() {
        String partition = addressee.path() == null
                ? ""
                : endpoint.partitions.of(String.valueOf(addressee.account()), addressee.path());
        return endpoint.spec(
                addressee.account(), addressee.model(), partition.isEmpty() ? addressee.variant() : partition);
    }

    /** Follows what has been learned of its route. True if that is another scope than it stood in. */
    boolean moves() {
        ScopeSpec before = spec;
        spec = addressee.path() == null ? before : currentSpec();
        return !spec.scope().equals(before.scope());
    }

    /** True if the answer speaks of another quota than the one that the call was admitted to. */
    boolean movesAfter(ResponseHead head) {
        if (addressee.path() != null) {
            endpoint.partitions.seen(String.valueOf(addressee.account()), addressee.path(), head.partition());
        }
        return moves();
    }

    boolean fallsBackOn(CallOutcome.FallbackCause reason) {
        return rule != null && !alternatives.isEmpty() && rule.when().contains(reason);
    }

    void troubled(CallOutcome.FallbackCause reason) {
        trouble = fallsBackOn(reason) ? reason : trouble;
    }

    /** An outage is reason enough for a rule that names either of its signs. */
    void inOutage(boolean overloaded) {
        troubled(overloaded ? CallOutcome.FallbackCause.OPEN_BREAKER : CallOutcome.FallbackCause.OVERLOAD);
        troubled(overloaded ? CallOutcome.FallbackCause.OVERLOAD : CallOutcome.FallbackCause.OPEN_BREAKER);
    }

    @Nullable
    Destination find(ScopeSpec wanted) {
        Destination found = spec.scope().equals(wanted.scope()) ? this : null;
        for (int i = 0; found == null && i < alternatives.size(); i++) {
            found = alternatives.get(i).find(wanted);
        }
        for (int i = 0; found == null && i < pool.size(); i++) {
            found = pool.get(i).spec.scope().equals(wanted.scope()) ? pool.get(i) : null;
        }
        return found;
    }
}
