package dev.ratelimit.call;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.CallOutcome.FallbackCause;
import dev.ratelimit.admission.Request;
import dev.ratelimit.admission.ScopeSpec;
import dev.ratelimit.budget.Moment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToDoubleFunction;

/** The places that one call may be sent to: its own provider, and the alternatives that its rules allow. */
final class Destinations {

    private final Destination own;

    Destinations(Destination own) {
        this.own = own;
    }

    Destination own() {
        return own;
    }

    Destination find(ScopeSpec spec) {
        return requireNonNull(own.find(spec));
    }

    /** A call stands in the queue of every place that is open to it, so each is kept busy whatever its quota. */
    List<Request.Target> targets(ToDoubleFunction<Destination> expectedWait, Moment now) {
        List<Request.Target> targets = new ArrayList<>(1);
        collect(own, Moment.LONG_AGO, targets, expectedWait, now);
        return targets;
    }

    private static void collect(
            Destination place,
            Moment from,
            List<Request.Target> targets,
            ToDoubleFunction<Destination> expectedWait,
            Moment now) {
        for (Destination member : place.pool.isEmpty() ? List.of(place) : place.pool) {
            if (!member.closed) {
                targets.add(new Request.Target(
                        member.spec,
                        from.orLater(member.notBefore),
                        member.hintUntil,
                        member.afterFailure,
                        member.trouble == null && member.fallsBackOn(FallbackCause.OPEN_BREAKER)));
            }
        }
        FallbackRule rule = place.rule;
        if (rule == null || (place.trouble == null && (place.closed || !place.fallsBackOn(FallbackCause.WAIT)))) {
            return;
        }
        boolean atOnce = place.trouble != null
                || Math.max(place.notBefore.since(now), expectedWait.applyAsDouble(place)) > rule.waitAbove();
        for (Destination next : place.alternatives) {
            next.cause = place.trouble != null ? place.trouble : FallbackCause.WAIT;
            collect(next, atOnce ? from : from.orLater(now).plus(rule.waitAbove()), targets, expectedWait, now);
        }
    }

    /** Whether the call's pool has another member left for it. */
    boolean hasMemberBesides(Destination place) {
        return place.pooled && own.pool.stream().anyMatch(member -> member != place && !member.closed);
    }

    void leavePool() {
        own.pool.stream().filter(member -> member != own).forEach(member -> member.closed = true);
    }

    void closeAll() {
        leavePool();
        own.closed = true;
        own.rule = null;
    }

    /** The call may have run there, so it runs nowhere else. A pool is one place. */
    void keepOnly(Destination kept) {
        if (kept.pooled) {
            own.rule = null;
            return;
        }
        leavePool();
        own.rule = kept == own ? null : own.rule;
        closeAllBut(own, kept);
    }

    private static void closeAllBut(Destination place, Destination kept) {
        place.closed = place != kept;
        place.trouble = place.closed && place.trouble == null ? FallbackCause.WAIT : place.trouble;
        place.alternatives.forEach(next -> closeAllBut(next, kept));
    }
}
