package dev.ratelimit.call;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.admission.ScopeSpec;
import dev.ratelimit.budget.Moment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One place that a call may be sent to, and what the call has learned about it. */
final class Destination {

    final Endpoint endpoint;
    final ScopeSpec spec;
    final @Nullable String model;
    /** Null for the call's own provider. */
    final FallbackRule.@Nullable Alternative alternative;

    @Nullable
    FallbackRule rule;

    List<Destination> alternatives = List.of();
    /** Why the call may come here. */
    CallOutcome.@Nullable FallbackCause cause;
    /** What went wrong here that its rule applies to. */
    CallOutcome.@Nullable FallbackCause trouble;

    boolean closed;
    Moment notBefore = Moment.LONG_AGO;
    Moment hintUntil = Moment.LONG_AGO;
    boolean afterFailure;

    Destination(
            Endpoint endpoint, ScopeSpec spec, @Nullable String model, FallbackRule.@Nullable Alternative alternative) {
        this.endpoint = endpoint;
        this.spec = spec;
        this.model = model;
        this.alternative = alternative;
    }

    boolean fallsBackOn(CallOutcome.FallbackCause reason) {
        return rule != null && !alternatives.isEmpty() && rule.when().contains(reason);
    }

    void troubled(CallOutcome.FallbackCause reason) {
        trouble = fallsBackOn(reason) ? reason : trouble;
    }

    @Nullable
    Destination find(ScopeSpec wanted) {
        Destination found = spec.scope().equals(wanted.scope()) ? this : null;
        for (int i = 0; found == null && i < alternatives.size(); i++) {
            found = alternatives.get(i).find(wanted);
        }
        return found;
    }
}
