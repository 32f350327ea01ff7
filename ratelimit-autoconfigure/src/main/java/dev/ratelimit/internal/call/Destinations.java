package dev.ratelimit.internal.call;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.CallOutcome.FallbackCause;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.internal.admission.Request;
import dev.ratelimit.internal.admission.ScopeSpec;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.retry.Next;
import dev.ratelimit.internal.retry.Setback;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The places that one call may be sent to: its own provider, and the alternatives that its rules allow. */
final class Destinations {

    private final Destination own;
    private final Pricing pricing;

    Destinations(Destination own, Pricing pricing) {
        this.pricing = pricing;
        this.own = own;
    }

    Destination own() {
        return own;
    }

    Destination find(ScopeSpec spec) {
        return requireNonNull(own.find(spec));
    }

    /** A call stands in the queue of every place that is open to it, so each is kept busy whatever its quota. */
    List<Request.Target> targets(ToDoubleFunction<Destination> expectedWait, boolean hurried, Moment now) {
        Map<Destination, Moment> open = new LinkedHashMap<>(2);
        collect(own, Moment.LONG_AGO, open, expectedWait, now);
        // A hurried call does not sit out an outage. It goes to a place that is up, or else past the breaker.
        boolean allDown = hurried && open.keySet().stream().allMatch(place -> place.down);
        List<Request.Target> targets = new ArrayList<>(open.size());
        open.forEach((place, from) -> {
            if (allDown || !hurried || !place.down) {
                Destination ruling = place.pooled ? own : place;
                // It leaves a queue only to learn that a place is down, and so only once.
                boolean leaves = hurried
                        || (!place.down && ruling.trouble == null && ruling.fallsBackOn(FallbackCause.OPEN_BREAKER));
                targets.add(new Request.Target(
                        place.spec,
                        pricing.of(place.addressee.model()),
                        from.orLater(place.notBefore),
                        place.hintUntil,
                        place.afterFailure && !hurried,
                        allDown ? Request.OnOutage.GO : leaves ? Request.OnOutage.LEAVE : Request.OnOutage.WAIT,
                        role(place)));
            }
        });
        return targets;
    }

    private Request.Role role(Destination place) {
        return new Request.Role(
                !place.pooled
                        ? Request.Role.Kind.IN_ORDER
                        : place.cached ? Request.Role.Kind.MEMBER_WITH_CACHE : Request.Role.Kind.MEMBER,
                place == own,
                place.failed);
    }

    /** A call need not fail by itself where others just have. */
    void learnOfOutage(Predicate<Destination> failing) {
        if (own.trouble == null && !own.alternatives.isEmpty() && members().allMatch(failing)) {
            own.inOutage(true);
        }
    }

    private Stream<Destination> members() {
        return own.pool.isEmpty() ? Stream.of(own) : own.pool.stream();
    }

    /** A call that may be retried at all gets to try each member of its pool, however many of them are down. */
    boolean costsNoAttempt(Destination place, Setback setback) {
        return setback.kind().isOutage()
                && place.pooled
                && !place.failed
                && members().anyMatch(member -> member.failed)
                && members().anyMatch(member -> member != place && !member.failed && !member.closed);
    }

    private static void collect(
            Destination place,
            Moment from,
            Map<Destination, Moment> open,
            ToDoubleFunction<Destination> expectedWait,
            Moment now) {
        for (Destination member : place.pool.isEmpty() ? List.of(place) : place.pool) {
            if (!member.closed) {
                open.put(member, from);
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
            collect(next, atOnce ? from : from.orLater(now).plus(rule.waitAbove()), open, expectedWait, now);
        }
    }

    /** Whether the call's pool has another member left for it. */
    boolean hasMemberBesides(Destination place) {
        return place.pooled && own.pool.stream().anyMatch(member -> member != place && !member.closed);
    }

    /** Closes and opens places by what a setback at one of them has shown. */
    void learn(Destination place, Setback setback, Next next) {
        place.closed = next != Next.AGAIN;
        place.failed |= setback.kind().isOutage() || setback.isSpent();
        Destination troubled = ruled(place);
        if (setback.kind() == Diagnosis.Kind.UNKNOWN_OUTCOME && !setback.broke()) {
            keepOnly(place);
        } else if (troubled != null && setback.isSpent()) {
            troubled.troubled(FallbackCause.QUOTA);
        } else if (troubled != null && setback.kind().isOutage()) {
            troubled.inOutage(setback.kind() == Diagnosis.Kind.CAPACITY);
        } else if (next == Next.ELSEWHERE && place.pooled && !setback.isSpent()) {
            // A member has turned the request down. The caller is to hear what its own key says.
            leavePool();
        }
    }

    void troubled(Destination place, FallbackCause cause) {
        Destination troubled = ruled(place);
        if (troubled != null) {
            troubled.troubled(cause);
        }
    }

    /** Whose fallback rule hears of a trouble at a place. A pool is one place to its rule, and is in trouble once all its members are. */
    private @Nullable Destination ruled(Destination place) {
        return !place.pooled
                ? place
                : members().allMatch(member -> member.closed || member.failed || member.down) ? own : null;
    }

    private void leavePool() {
        own.pool.stream().filter(member -> member != own).forEach(member -> member.closed = true);
    }

    void closeAll() {
        leavePool();
        own.closed = true;
        own.rule = null;
    }

    /** The call may have run there, so it runs nowhere else. A pool is one place. */
    private void keepOnly(Destination kept) {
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
