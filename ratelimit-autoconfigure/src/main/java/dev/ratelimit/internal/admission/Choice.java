package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Priority;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.ProbeSchedule;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Chooses among the destinations of a call that has several, in a pool or by a fallback rule. The call stands in the
 * queue of each. This says which it asks first, and holds it back at those that are worse than another.
 */
final class Choice {

    /** A destination is taken to hang once it has been silent for this many times as long as the others take. */
    private static final double SILENT_TIMES = 4;

    private static final double LEAST_SILENT_SECONDS = 1;

    /** What a member that has yet to prove itself may have running: so many calls, and this many times another's. */
    private static final int UNPROVEN_CALLS = 8;

    private static final double UNPROVEN_LEAD = 1.25;

    /** The member that has a prompt in its cache is preferred until it is this many times as busy as another. */
    private static final double CACHE_ADVANTAGE = 4;

    /** A probe may cost its call, so it takes this many calls that went elsewhere, unless the others have no room. */
    private static final int CALLS_PER_PROBE = 20;

    /** Where calls are rare, a trouble is also probed once the news of it is this old, and many times as old as it had lasted. */
    private static final double OLD_NEWS_SECONDS = 120;

    private static final double OLD_NEWS_TIMES = 10;

    /** Chat is a probe only if no other call has come for this long. */
    private static final double OTHER_WORK_SECONDS = 60;

    /** How good a destination is for one call, the best first. */
    private enum Standing {
        GOOD,
        FAILED_THIS_CALL,
        PASSED_OVER,
        BOTH
    }

    private final Scopes scopes;

    Choice(Scopes scopes) {
        this.scopes = scopes;
    }

    /** The targets in the order in which they are asked for room: a probe that is due, and then the best. */
    List<Request.Target> order(Waiter waiter, Moment now) {
        List<Request.Target> targets = waiter.request().targets();
        if (targets.size() == 1) {
            return targets;
        }
        record Ranked(Request.Target target, int rank, double load) {}
        double usual = usualSeconds(targets, null);
        return targets.stream()
                .map(target -> {
                    Standing standing = standing(target, targets, now);
                    return new Ranked(
                            target,
                            isProbe(waiter, target, standing, now) ? -1 : standing.ordinal(),
                            load(target, usual));
                })
                .sorted(Comparator.comparingInt(Ranked::rank).thenComparingDouble(Ranked::load))
                .map(Ranked::target)
                .toList();
    }

    /** What one more call may expect of a pool's member. Alternatives come after those, in the user's order. */
    private double load(Request.Target target, double usual) {
        ScopeState scope = scopes.find(target.spec().scope());
        double seconds = scope == null || Double.isNaN(scope.health().usualSeconds())
                ? usual
                : scope.health().usualSeconds();
        double load = (1 + (scope == null ? 0 : scope.budget().running())) * (Double.isNaN(seconds) ? 1 : seconds);
        return switch (target.role().kind()) {
            case MEMBER -> load;
            case MEMBER_WITH_CACHE -> load / CACHE_ADVANTAGE;
            case IN_ORDER -> Double.POSITIVE_INFINITY;
        };
    }

    @Nullable
    Wait readyAt(Waiter.Place place, Moment now) {
        List<Request.Target> targets = place.waiter().request().targets();
        boolean held = targets.size() > 1
                && (hasBetter(place, now)
                        ? !isProbe(place.waiter(), place.target(), standing(place.target(), targets, now), now)
                        : hasItsShare(place.target(), targets, now));
        return held
                ? Wait.withNoKnownEnd(WaitCause.LOCAL_BACKOFF).lookingAgainAt(now.plus(Wait.LOOK_AGAIN_SECONDS))
                : null;
    }

    /** Whether the call stands in the queue of a destination that is better for it. */
    boolean hasBetter(Waiter.Place place, Moment now) {
        List<Request.Target> targets = place.waiter().request().targets();
        Request.Target target = place.target();
        Standing standing = targets.size() == 1 ? Standing.GOOD : standing(target, targets, now);
        return standing != Standing.GOOD
                && targets.stream().anyMatch(other -> {
                    int order = standing(other, targets, now).compareTo(standing);
                    // If all are bad, the call goes where it would have gone without the starter.
                    boolean better = order < 0
                            || (order == 0
                                    && standing == Standing.PASSED_OVER
                                    && other.role().own()
                                    && !target.role().own());
                    return better && isWorthWaitingFor(other, standing, now);
                });
    }

    /** A member that has never finished an answer may hang, and then always has room. So it keeps in step with the others. */
    private boolean hasItsShare(Request.Target target, List<Request.Target> all, Moment now) {
        ScopeState scope = scopes.get(target.spec().scope());
        int running = scope.budget().running();
        return target.role().kind() != Request.Role.Kind.IN_ORDER
                && running >= UNPROVEN_CALLS
                && Double.isNaN(scope.health().usualSeconds())
                && all.stream()
                        .anyMatch(other -> other.role().kind() != Request.Role.Kind.IN_ORDER
                                && standing(other, all, now) == Standing.GOOD
                                && isWorthWaitingFor(other, Standing.GOOD, now)
                                && running
                                        >= UNPROVEN_CALLS
                                                + UNPROVEN_LEAD
                                                        * scopes.get(other.spec()
                                                                        .scope())
                                                                .budget()
                                                                .running());
    }

    /** A short backoff is worth sitting out to avoid one that is passed over, but an alternative's time has to come by itself. */
    private boolean isWorthWaitingFor(Request.Target other, Standing instead, Moment now) {
        ScopeState scope = scopes.find(other.spec().scope());
        if (scope == null
                || scope.isInOutage()
                || scope.blockedBy(now) != null
                || scope.budget().pause().byOperatorUntil().isAfter(now)) {
            return false;
        }
        boolean ready = !other.notBefore().isAfter(now) && scope.budget().hold(now) == null;
        return ready || (instead != Standing.FAILED_THIS_CALL && !other.role().isAlternative());
    }

    private Standing standing(Request.Target target, List<Request.Target> all, Moment now) {
        boolean failed = target.role().failedThisCall();
        return isPassedOver(target, all, now)
                ? (failed ? Standing.BOTH : Standing.PASSED_OVER)
                : (failed ? Standing.FAILED_THIS_CALL : Standing.GOOD);
    }

    private boolean isPassedOver(Request.Target target, List<Request.Target> all, Moment now) {
        ScopeState scope = scopes.find(target.spec().scope());
        if (scope == null) {
            return false;
        }
        double silence = scope.health().silence(now);
        return scope.health().failure() != null
                || (silence > LEAST_SILENT_SECONDS && silence > SILENT_TIMES * usualSeconds(all, target));
    }

    /** The least usual time of all but one, and but those that fail; not a number if none has answered. */
    private double usualSeconds(List<Request.Target> targets, Request.@Nullable Target but) {
        return targets.stream()
                .filter(target -> !target.equals(but))
                .map(target -> scopes.find(target.spec().scope()))
                .filter(scope -> scope != null && scope.health().failure() == null)
                .mapToDouble(scope -> requireNonNull(scope).health().usualSeconds())
                .filter(seconds -> !Double.isNaN(seconds))
                .min()
                .orElse(Double.NaN);
    }

    private boolean isProbe(Waiter waiter, Request.Target target, Standing standing, Moment now) {
        if (standing != Standing.PASSED_OVER || waiter.request().attempts() > 0) {
            return false;
        }
        Health health = scopes.get(target.spec().scope()).health();
        double lasted = health.triedAt().since(health.troubleSince(now));
        double untried = now.since(health.triedAt());
        double apart = ProbeSchedule.after(lasted);
        return untried >= apart
                && (health.passes() >= CALLS_PER_PROBE
                        || now.since(waiter.since()) >= apart
                        || untried > Math.max(OLD_NEWS_SECONDS, OLD_NEWS_TIMES * lasted))
                && (waiter.terms().priority() != Priority.INTERACTIVE
                        || now.since(health.otherWorkAt()) > OTHER_WORK_SECONDS);
    }

    /** The call goes to this destination. */
    void chosen(Waiter.Place chosen, Moment now) {
        Waiter waiter = chosen.waiter();
        for (Waiter.Place place : waiter.places().size() == 1 ? List.<Waiter.Place>of() : waiter.places()) {
            ScopeState scope = scopes.get(place.queue().scope());
            scope.health().offered(place == chosen, waiter.terms().priority() == Priority.INTERACTIVE, now);
        }
    }
}
