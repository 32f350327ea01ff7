package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.WaitEstimate;
import dev.ratelimit.budget.Bucket;
import dev.ratelimit.budget.Cost;
import dev.ratelimit.budget.Demand;
import dev.ratelimit.budget.Hold;
import dev.ratelimit.budget.KnownLimit;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.learning.TokenCosts;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.function.ToDoubleFunction;
import java.util.stream.DoubleStream;
import org.jspecify.annotations.Nullable;

/** Tells how long a call would wait in a scope, and whether waiting is hopeless. It changes nothing. */
final class Forecast {

    /** Running answers are progress that cannot be seen yet; past this they are taken to hang. */
    private static final double LONGEST_ANSWER_SECONDS = 1800;

    /** The ramp doubles as it goes, so it adds no more than about this to any wait. */
    private static final double LONGEST_RAMP_SECONDS = 2;

    private final AdmissionSettings settings;
    private final Clock clock;

    Forecast(AdmissionSettings settings, Clock clock) {
        this.settings = settings;
        this.clock = clock;
    }

    /**
     * The longest wait behind these calls. With {@code firm}, only what is certain enough to fail a call on: confirmed
     * limits and holds, and half of the call's own token estimate. {@code reserve} is what it must leave of a limit.
     */
    private Readiness.@Nullable Wait wait(
            ScopeState scope,
            Demand demand,
            CallQueue.Load ahead,
            boolean firm,
            ToDoubleFunction<KnownLimit> reserve,
            Moment now) {
        TokenCosts costs = scope.learner().costs();
        Cost own = costs.estimate(demand);
        Cost before = costs.estimate(demand.withInput(ahead.meanTokens())).times(ahead.calls());
        Readiness.Wait longest = null;
        for (Tier tier : scope.path()) {
            Hold hold = tier.budget().hold(now);
            if (hold != null && hold.until().isAfter(now) && (!firm || isFresh(scope, hold, now))) {
                longest = Readiness.Wait.of(hold, hold.until()).orLonger(longest);
            }
            for (KnownLimit known : tier.budget().limits()) {
                if (known.source() == KnownLimit.Source.RAMP && scope.spec().isTenant()) {
                    continue;
                }
                Unit unit = known.unit();
                boolean guessed = firm && unit != Unit.REQUESTS;
                double amount = (guessed ? 0 : before.in(unit))
                        + Math.min(
                                known.limit().capacity(),
                                own.in(unit) / (guessed ? 2 : 1) + reserve.applyAsDouble(known));
                Moment at = known.limit().reaches(amount, now);
                // A neighbour may leave at any time, so a firm wait counts on the whole refill.
                at = firm && known.limit() instanceof Bucket bucket
                        ? now.plus(at.since(now) * bucket.perSecond() * known.windowSeconds() / known.perWindow())
                        : at;
                boolean certain = known.firm()
                        && !scope.awaitsTest()
                        && scope.learner().testAt(known, amount, at, now).isAfter(now);
                if (own.in(unit) > 0 && at.isAfter(now) && (certain || !firm)) {
                    longest = Readiness.Wait.of(
                                    known,
                                    known.source() == KnownLimit.Source.RAMP
                                            ? at.orEarlier(now.plus(LONGEST_RAMP_SECONDS))
                                            : at,
                                    null)
                            .orLonger(longest);
                }
            }
        }
        return longest;
    }

    /** What is certain of the wait behind these calls. */
    Readiness.@Nullable Wait wait(ScopeState scope, Demand demand, CallQueue.Load ahead, Moment now) {
        return wait(scope, demand, ahead, true, known -> 0, now);
    }

    /** Nobody fails on old news: while a hold is being tested or is due for that, calls wait for the test. */
    private static boolean isFresh(ScopeState scope, Hold hold, Moment now) {
        return hold.why() == Hold.Why.OPERATOR
                || (!scope.awaitsTest() && hold.lastChanceAt().isAfter(now));
    }

    WaitEstimate estimate(ScopeState scope, Priority priority, String tenant, Demand demand, Moment now) {
        return estimate(scope, priority, demand, ahead(scope, priority, tenant), 0, now);
    }

    /** The rest of a waiting call's wait at one of its places. */
    WaitEstimate estimate(ScopeState scope, Waiter.Place place, Moment now) {
        WaitingLine line = scope.line(place.queue());
        boolean inLine = line != null && line.calls().holds(place);
        CallQueue.Load ahead = line != null && inLine ? line.calls().ahead(place) : CallQueue.Load.NONE;
        Request.Terms terms = place.waiter().terms();
        WaitEstimate queued = estimate(
                scope,
                terms.priority(),
                terms.demand(),
                ahead,
                line != null && inLine ? line.calls().size() - ahead.calls() - 1 : 0,
                now);
        Request.Target target = place.target();
        boolean hinted = target.hintUntil().isAfter(now);
        Duration asleep = Ticker.duration(Math.max(0, (hinted ? target.hintUntil() : target.notBefore()).since(now)));
        if (asleep.compareTo(queued.duration()) > 0) {
            return new WaitEstimate(
                    asleep,
                    hinted ? WaitCause.SERVER_HINT : WaitCause.LOCAL_BACKOFF,
                    hinted ? TimeSource.PROVIDER : TimeSource.LOCAL_SCHEDULE);
        }
        return queued.cause() == null && line != null
                ? new WaitEstimate(Duration.ZERO, line.cause(), line.lastSource())
                : queued;
    }

    private WaitEstimate estimate(
            ScopeState scope, Priority priority, Demand demand, CallQueue.Load ahead, double behind, Moment now) {
        TokenCosts costs = scope.learner().costs();
        Cost own = costs.estimate(demand);
        // What it must leave grows with the calls behind it, and as many again may yet come, or none.
        Readiness.Wait wait = wait(
                scope,
                demand,
                ahead,
                false,
                known -> {
                    double amount = own.in(known.unit());
                    double kept = DoubleStream.of(behind, Math.max(behind, ahead.calls()))
                                    .map(calls ->
                                            Reserve.of(known, scope.budget().chat(), priority, calls * amount, now))
                                    .sum()
                            / 2;
                    return !known.isProviders()
                            ? 0
                            : Reserve.forError(known, costs, amount) + (priority == Priority.INTERACTIVE ? 0 : kept);
                },
                now);
        if (wait != null) {
            return new WaitEstimate(Ticker.duration(wait.until().since(now)), wait.cause(), wait.source());
        }
        WaitCause unknown = scope.isInOutage()
                ? WaitCause.OPEN_BREAKER
                : scope.budget().hold(now) != null
                        ? WaitCause.LOCAL_BACKOFF
                        : scope.path().stream()
                                        .anyMatch(tier -> tier.budget().running()
                                                >= tier.budget().slots())
                                ? WaitCause.CONCURRENCY
                                : null;
        return new WaitEstimate(
                Duration.ZERO, unknown, unknown == null ? TimeSource.LOCAL_SCHEDULE : TimeSource.UNKNOWN);
    }

    static CallQueue.Load ahead(ScopeState scope, Priority priority, String tenant) {
        double calls = 0;
        double tokens = 0;
        for (WaitingLine line : scope.lines()) {
            CallQueue.Load load = line.calls().ahead(priority, tenant);
            calls += load.calls();
            tokens += load.calls() * load.meanTokens();
        }
        return calls == 0 ? CallQueue.Load.NONE : new CallQueue.Load(calls, tokens / calls);
    }

    /** Why the call should not wait behind these others; null if it should. Nothing starts after {@code closesAt}. */
    @Nullable
    Refusal refusal(ScopeState scope, Request.Terms terms, CallQueue.Load ahead, Moment closesAt, Moment now) {
        for (Tier tier : scope.path()) {
            Hold hold = tier.budget().hold(now);
            if (hold != null && hold.isBlock() && isFresh(scope, hold, now)) {
                return refusal(
                        hold.why() == Hold.Why.BILLING ? Refusal.Reason.BILLING : Refusal.Reason.QUOTA,
                        Readiness.Wait.of(hold, hold.until()),
                        now);
            }
        }
        if (scope.spec().isTenant()) {
            Cost cost = TenantRules.cost(scope, terms.demand(), now);
            Readiness.Wait noRequests = scope.spentFor(Cost.only(Unit.REQUESTS, cost.requests()), 0, now);
            Readiness.Wait spent = noRequests != null ? noRequests : scope.spentFor(cost, 0, now);
            if (spent != null) {
                return TenantRules.awaitsSettlement(scope, spent)
                        ? null
                        : refusal(Refusal.Reason.TENANT_LIMIT, spent, now);
            }
        }
        Readiness.Wait known = wait(scope, terms.demand(), ahead, now);
        if (known == null) {
            return null;
        }
        if (known.until().isAfter(terms.deadline().orEarlier(closesAt))) {
            return refusal(
                    closesAt.isAfter(terms.deadline()) ? Refusal.Reason.DEADLINE : Refusal.Reason.SHUTDOWN, known, now);
        }
        // A long queue that moves is progress, so only the wait at its head counts.
        Moment patience = now.plus(settings.patience(terms.patience()));
        Readiness.Wait own =
                known.until().isAfter(patience) ? wait(scope, terms.demand(), CallQueue.Load.NONE, now) : null;
        return own != null && own.until().isAfter(patience) && own.cause() != WaitCause.OPERATOR
                ? refusal(Refusal.Reason.NO_PROGRESS, own, now)
                : null;
    }

    Refusal refusal(Refusal.Reason reason, Readiness.@Nullable Wait wait, Moment now) {
        return wait == null || wait.source() == TimeSource.UNKNOWN
                ? Refusal.of(reason)
                : new Refusal(reason, instant(wait.until(), now), wait.source());
    }

    /** When a queue's calls of this patience give up, if nothing gets through before. */
    Moment stallsAt(ScopeState scope, WaitingLine line, Readiness.Wait wait, Priority patience) {
        Progress progress = scope.progress();
        // Once a call has failed since these came, they know as much as those that waited from the start.
        Moment since = progress.isFailing()
                        && (line.key().stage() != QueueKey.Stage.FIRST
                                || progress.failedAt().isAfter(line.busySince()))
                ? progress.at()
                : progress.at().orLater(line.busySince());
        Turns shared = wait.turns() == scope.path().get(0).turns() ? null : wait.turns();
        return wait.cause() == WaitCause.OPERATOR
                ? Moment.NEVER
                : since.orLater(shared == null ? Moment.LONG_AGO : shared.servedAt())
                        .plus(settings.patience(patience)
                                + (wait.cause() == WaitCause.CONCURRENCY ? LONGEST_ANSWER_SECONDS : 0));
    }

    Instant instant(Moment moment, Moment now) {
        return clock.instant().plus(Ticker.duration(moment.since(now)));
    }
}
