package dev.ratelimit.internal.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.WaitEstimate;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Moment;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** Tells how long a call would wait in a scope, and whether waiting is hopeless. It asks the gates, and changes nothing. */
final class Forecast {

    /** Running answers are progress that cannot be seen yet; past this they are taken to hang. */
    private static final double LONGEST_ANSWER_SECONDS = 1800;

    private final AdmissionSettings settings;
    private final Gates gates;
    private final Clock clock;

    Forecast(AdmissionSettings settings, Gates gates, Clock clock) {
        this.settings = settings;
        this.gates = gates;
        this.clock = clock;
    }

    private @Nullable Wait wait(
            ScopeState scope,
            Request.Terms terms,
            CallQueue.Load ahead,
            double behind,
            Applicant.Strictness strictness,
            Moment now) {
        Cost cost = scope.learner().costs().estimate(terms.demand());
        return gates.longest(
                new Applicant(
                        scope,
                        QueueKey.firstAttempts(scope.spec().scope()),
                        terms,
                        0,
                        cost,
                        ahead.cost(scope.learner().costs(), terms.demand()),
                        cost.times(behind),
                        strictness,
                        Moment.NEVER),
                now);
    }

    /** What is certain of the wait behind these calls. */
    @Nullable
    Wait certainWait(ScopeState scope, Request.Terms terms, CallQueue.Load ahead, Moment now) {
        Wait wait = wait(scope, terms, ahead, 0, Applicant.Strictness.CERTAIN, now);
        return wait != null && (wait.hasKnownEnd() || wait.hopeless() != null) ? wait : null;
    }

    /** For a call that has not been made. */
    WaitEstimate estimate(ScopeState scope, Request.Terms terms, Moment now) {
        return estimate(scope, terms, ahead(scope, terms), 0, now);
    }

    /** The rest of a waiting call's wait at one of its places. */
    WaitEstimate estimate(ScopeState scope, Waiter.Place place, Moment now) {
        WaitingLine line = scope.line(place.queue());
        boolean inLine = line != null && line.calls().holds(place);
        CallQueue.Load ahead = line != null && inLine ? line.calls().ahead(place) : CallQueue.Load.NONE;
        Waiter waiter = place.waiter();
        WaitEstimate queued = estimate(
                scope,
                waiter.terms(),
                ahead,
                line != null && inLine ? line.calls().size() - ahead.calls() - 1 : 0,
                now);
        Request.Target target = place.target();
        boolean hinted = target.hintUntil().isAfter(now);
        Wait asleep = hinted
                ? Wait.until(WaitCause.SERVER_HINT, target.hintUntil(), TimeSource.PROVIDER)
                : Wait.until(WaitCause.LOCAL_BACKOFF, target.notBefore().orLater(now), TimeSource.LOCAL_SCHEDULE);
        WaitEstimate own = estimate(
                asleep.and(place.capWait(
                        scope.learner().costs(), place.queue().cappedTenant() == null ? 0 : ahead.calls(), now)),
                now);
        if (own.duration().compareTo(queued.duration()) > 0) {
            return own;
        }
        return queued.cause() == null && line != null
                ? new WaitEstimate(Duration.ZERO, line.cause(), line.lastSource())
                : queued;
    }

    private WaitEstimate estimate(
            ScopeState scope, Request.Terms terms, CallQueue.Load ahead, double behind, Moment now) {
        // What it must leave grows with the calls behind it, and as many again may yet come, or none.
        double expectedBehind = (behind + Math.max(behind, ahead.calls())) / 2;
        Wait wait = wait(
                scope,
                terms,
                ahead,
                expectedBehind,
                terms.exemption() == Request.Exemption.NONE ? Applicant.Strictness.ALL : Applicant.Strictness.LIMITS,
                now);
        return estimate(
                scope.isInOutage() ? Wait.withNoKnownEnd(WaitCause.OPEN_BREAKER).and(wait) : wait, now);
    }

    static WaitEstimate estimate(@Nullable Wait wait, Moment now) {
        return wait == null
                ? new WaitEstimate(Duration.ZERO, null, TimeSource.LOCAL_SCHEDULE)
                : new WaitEstimate(
                        Ticker.duration(wait.hasKnownEnd() ? wait.until().since(now) : 0), wait.cause(), wait.source());
    }

    /** The calls that a newcomer would wait behind. */
    static CallQueue.Load ahead(ScopeState scope, Request.Terms terms) {
        double calls = 0;
        double tokens = 0;
        for (WaitingLine line : scope.lines()) {
            CallQueue.Load load = line.calls().ahead(terms.priority(), terms.tenant());
            calls += load.calls();
            tokens += load.calls() * load.meanTokens();
        }
        return calls == 0 ? CallQueue.Load.NONE : new CallQueue.Load(calls, tokens / calls);
    }

    /** Why the call should not wait behind these others; null if it should. Nothing starts after {@code closesAt}. */
    @Nullable
    Refusal refusal(ScopeState scope, Waiter.Place place, CallQueue.Load ahead, Moment closesAt, Moment now) {
        Request.Terms terms = place.waiter().terms();
        Wait capped = place.capWait(scope.learner().costs(), 0, now);
        Wait known = certainWait(scope, terms, ahead, now);
        known = capped == null ? known : capped.and(known);
        if (known == null || (!known.hasKnownEnd() && known.hopeless() == null)) {
            return null;
        }
        Refusal.Reason block = known.hopeless();
        if (block != null) {
            // Of blocks with no known end, only a provider's may lift by itself.
            boolean waits = terms.waitsOut().contains(block)
                    && (known.hasKnownEnd()
                            ? !known.until().isAfter(terms.deadline().orEarlier(closesAt))
                            : capped == null || capped.hopeless() == null);
            return waits ? null : refusal(block, known, now);
        }
        if (known.until().isAfter(terms.deadline().orEarlier(closesAt))) {
            return refusal(
                    closesAt.isAfter(terms.deadline()) ? Refusal.Reason.DEADLINE : Refusal.Reason.SHUTDOWN, known, now);
        }
        // A long queue that moves is progress, so only the wait at its head counts. A batch waits for any known end.
        Moment patience = now.plus(settings.patience(terms.patience()));
        Wait own = known.until().isAfter(patience) && terms.patience() != Priority.BACKGROUND
                ? certainWait(scope, terms, CallQueue.Load.NONE, now)
                : null;
        return own != null && own.until().isAfter(patience) && own.cause() != WaitCause.OPERATOR
                ? refusal(Refusal.Reason.NO_PROGRESS, own, now)
                : null;
    }

    /** A call that has run out of time at its tenant's caps is told of those. */
    Refusal refusal(Refusal.Reason reason, @Nullable Wait wait, Moment now) {
        Refusal.Reason told =
                wait != null && wait.cause() == WaitCause.TENANT_LIMIT && reason != Refusal.Reason.SHUTDOWN
                        ? Refusal.Reason.TENANT_LIMIT
                        : reason;
        return wait == null || !wait.hasKnownEnd()
                ? Refusal.of(told)
                : new Refusal(told, instant(wait.until(), now), wait.source(), settings.zone());
    }

    /** When a queue's calls of this patience give up, if nothing gets through before. */
    Moment stallsAt(ScopeState scope, WaitingLine line, Wait wait, Priority patience) {
        Progress progress = scope.progress();
        // Once a call has failed since these came, they know as much as those that waited from the start.
        Moment since = progress.isFailing()
                        && (line.key().stage() != QueueKey.Stage.FIRST
                                || progress.failedAt().isAfter(line.busySince()))
                ? progress.at()
                : progress.at().orLater(line.busySince());
        QueueOrder shared = wait.order() == scope.path().getFirst().order() ? null : wait.order();
        boolean awaitsAnswers = wait.cause() == WaitCause.CONCURRENCY || wait.cause() == WaitCause.TENANT_LIMIT;
        return wait.cause() == WaitCause.OPERATOR
                ? Moment.NEVER
                : since.orLater(shared == null ? Moment.LONG_AGO : shared.servedAt())
                        .plus(settings.patience(patience) + (awaitsAnswers ? LONGEST_ANSWER_SECONDS : 0));
    }

    Instant instant(Moment moment, Moment now) {
        return clock.instant().plus(Ticker.duration(moment.since(now)));
    }
}
