package dev.ratelimit.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Cost;
import dev.ratelimit.budget.Hold;
import dev.ratelimit.budget.Moment;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The steps of admission that run under its lock: a call enters, is claimed, and is granted, refused or put back.
 * Nothing here calls out. What others must hear is handed to {@code afterwards}, which runs it once the lock is free.
 */
final class Scheduler {

    /** A queue that has not been empty for this long is mentioned in the log, once. */
    private static final int LONG_WAIT_SECONDS = 30;

    private final AdmissionSettings settings;
    private final Scopes scopes;
    private final Queues queues;
    private final Backlog backlog;
    private final Forecast forecast;
    private final Consumer<Runnable> afterwards;
    private final Incidents incidents;
    private Moment closesAt = Moment.NEVER;

    Scheduler(
            AdmissionSettings settings,
            Scopes scopes,
            Queues queues,
            Backlog backlog,
            Forecast forecast,
            Incidents incidents,
            Consumer<Runnable> afterwards) {
        this.incidents = incidents;
        this.settings = settings;
        this.scopes = scopes;
        this.queues = queues;
        this.backlog = backlog;
        this.forecast = forecast;
        this.afterwards = afterwards;
    }

    /** Queues the call at each of its targets. Returns its claim if it can go at once. */
    @Nullable
    Claim enter(Waiter waiter, Moment now) {
        Request request = waiter.request();
        Request.Terms terms = request.terms();
        Waiter rival = backlog.find(terms.tenant(), terms.key());
        if (rival != null) {
            refuse(
                    rival.request().call() > request.call() ? waiter : rival,
                    Refusal.of(Refusal.Reason.SUPERSEDED),
                    now);
        }
        if (waiter.isDecided()) {
            return null;
        }
        backlog.add(waiter);

        for (Request.Target target : request.targets()) {
            if (!scopes.use(target.spec(), terms.pool(), now)) {
                refuse(waiter, Refusal.of(Refusal.Reason.QUEUE_FULL), now);
                return null;
            }
            ScopeState scope = scopes.get(target.spec().scope());
            // Of calls that stand in several queues, nobody knows how many this one will serve.
            CallQueue.Load ahead = request.attempts() > 0 || request.targets().size() > 1
                    ? CallQueue.Load.NONE
                    : Forecast.ahead(scope, terms.priority(), terms.tenant());
            Waiter.Place place = waiter.addPlace(target, queueOf(request, target));
            WaitingLine line = queues.add(place, false, now);
            Claim claim = line != null && line.calls().head() == place ? advance(line, place, now) : null;
            if (claim == null && !waiter.isDecided() && line != null && backlog.usage() > 1) {
                claim = pastRamp(line, place, now);
            }
            if (claim != null) {
                keepOtherPlaces(waiter, now);
            }
            if (claim != null || waiter.isDecided() || refuseIfHopeless(place, ahead, now)) {
                return claim;
            }
        }
        makeRoom(waiter, now);
        announce(waiter, now);
        return null;
    }

    /** The ramp is only caution, so a call that the queue has no room for is sent rather than refused. */
    private @Nullable Claim pastRamp(WaitingLine line, Waiter.Place place, Moment now) {
        ScopeState scope = scopes.get(line.key().scope());
        Request request = place.waiter().request();
        Cost cost = scope.learner().costs().estimate(request.terms().demand());
        return line.cause() == WaitCause.RAMP
                        && new Inspector(scope, line, request, cost, now)
                                        .withoutRamp()
                                        .inspect(scopes.pool(line.key()), settings.backgroundShare(), Moment.NEVER)
                                instanceof Readiness.Go go
                ? claim(place, scope, cost, go.test(), false, now)
                : null;
    }

    /** A claim may yet be denied, and then the call waits at all its targets. */
    private void keepOtherPlaces(Waiter waiter, Moment now) {
        Request request = waiter.request();
        for (Request.Target target : request.targets()
                .subList(waiter.places().size(), request.targets().size())) {
            if (scopes.use(target.spec(), request.terms().pool(), now)) {
                waiter.addPlace(target, queueOf(request, target));
            }
        }
    }

    /** A retry is let in regardless: its bytes are already held, and what was running bounds how many there are. */
    private void makeRoom(Waiter waiter, Moment now) {
        while (waiter.request().attempts() == 0 && !waiter.isDecided() && backlog.usage() > 1) {
            refuse(backlog.givesWayTo(waiter), Refusal.of(Refusal.Reason.QUEUE_FULL), now);
        }
    }

    private QueueKey queueOf(Request request, Request.Target target) {
        QueueKey.Stage stage = target.afterFailure()
                ? QueueKey.Stage.AFTER_FAILURE
                : request.attempts() > 0 ? QueueKey.Stage.AFTER_REFUSAL : QueueKey.Stage.FIRST;
        return new QueueKey(
                target.spec().scope(),
                request.terms().pool(),
                stage,
                request.terms().priority() == Priority.BACKGROUND
                        && settings.backgroundShare() < 1
                        && !target.spec().isTenant());
    }

    private void announce(Waiter waiter, Moment now) {
        if (waiter.isDecided() || !waiter.announce()) {
            return;
        }
        Waiter.Place first = waiter.places().get(0);
        Request.Target target = first.target();
        WaitingLine line = scopes.get(first.queue().scope()).line(first.queue());
        boolean asleep = line == null || target.notBefore().isAfter(now);
        boolean hinted = target.hintUntil().isAfter(now);

        WaitCause cause =
                line != null && !asleep ? line.cause() : hinted ? WaitCause.SERVER_HINT : WaitCause.LOCAL_BACKOFF;
        afterwards.accept(waiter.telling(new Decision.Waiting(target.spec(), cause)));
    }

    /** Lets a call go whatever the limits say, and counts it against the provider's. Null if there is no room for its scope. */
    @Nullable
    Claim observe(Request request, Moment now) {
        Request.Target target = request.targets().get(0);
        if (!scopes.use(target.spec(), null, now)) {
            return null;
        }
        ScopeState scope = scopes.get(target.spec().scope());
        Waiter.Place place = new Waiter(request, decision -> {}, now)
                .addPlace(target, new QueueKey(target.spec().scope(), null, QueueKey.Stage.FIRST, false));
        return new Claim(
                place,
                scope,
                null,
                List.of(),
                scope.learner().costs().estimate(request.terms().demand()),
                false,
                false);
    }

    /** Looks at the lines that are due, until one has a call that can go. */
    @Nullable
    Claim next(Moment now) {
        Claim claim = null;
        while (claim == null && queues.hasDue()) {
            WaitingLine line = queues.takeDue();
            claim = advance(line, requireNonNull(line.calls().head()), now);
        }
        return claim;
    }

    /** Claims the head, refuses it, or leaves the line waiting for whatever holds it back. */
    private @Nullable Claim advance(WaitingLine line, Waiter.Place head, Moment now) {
        ScopeState scope = scopes.get(line.key().scope());
        Request request = head.waiter().request();
        Request.Terms terms = request.terms();
        Readiness.Wait before = line.lastWait();
        QueueKey behind = queues.leaveTurn(line);
        Cost cost = scope.spec().isTenant()
                ? TenantRules.cost(scope, terms.demand(), now)
                : scope.learner().costs().estimate(terms.demand());
        scope.asked(cost);
        Moment latest = terms.deadline().orEarlier(closesAt).orEarlier(now.plus(settings.patience(terms.patience())));
        if (scope.spec().isTenant() && TenantRules.isTooLarge(scope, cost)) {
            queues.wake(behind);
            refuse(head, Refusal.of(Refusal.Reason.TENANT_LIMIT), now);
            return null;
        }
        Readiness readiness = new Inspector(scope, line, request, cost, now)
                .inspect(scopes.pool(line.key()), settings.backgroundShare(), latest);
        if (readiness instanceof Readiness.Wait wait) {
            waitFor(scope, line, wait, terms.priority(), now);
            // Whoever is first there now has not looked at the budget since this line stood before it.
            Turns left = before == null ? null : before.turns();
            queues.wake(left != null && line.key().equals(left.first()) ? null : behind);
            if (!head.waiter().isDecided()) {
                refuseIfHopeless(head, CallQueue.Load.NONE, now);
            }
            return null;
        }
        queues.wake(behind);
        return claim(
                head,
                scope,
                cost,
                ((Readiness.Go) readiness).test(),
                before != null && before.cause() == WaitCause.RAMP,
                now);
    }

    private void waitFor(ScopeState scope, WaitingLine line, Readiness.Wait wait, Priority head, Moment now) {
        if (wait.cause() == WaitCause.OPERATOR) {
            scope.progress(scope.progress().restarted(wait.until()));
        }
        if (wait.until().since(now) > Hold.LONG_SECONDS && !scope.spec().isTenant()) {
            Readiness.Wait spent = scope.spentFor(scope.asked(), Hold.LONG_SECONDS, now);
            if (spent != null) {
                incidents.spent(scope.spec().scope(), forecast.instant(spent.until(), now), now);
            }
        }
        Moment logAt = line.busySince().plus(LONG_WAIT_SECONDS);
        if (!line.isLogged() && !logAt.isAfter(now)) {
            line.logged();
            incidents.longWait(scope, LONG_WAIT_SECONDS, line.calls().size(), wait.cause(), now);
        }
        Moment lookAgain = line.isLogged() ? wait.until() : wait.until().orEarlier(logAt);
        Set<Priority> stalled = EnumSet.noneOf(Priority.class);
        for (Priority patience : line.patience()) {
            Moment stallsAt = forecast.stallsAt(scope, line, wait, patience);
            if (stallsAt.isAfter(now)) {
                lookAgain = lookAgain.orEarlier(stallsAt);
            } else {
                stalled.add(patience);
            }
        }
        queues.waitFor(line, wait, head, lookAgain, now);
        boolean outage = wait.cause() == WaitCause.OPEN_BREAKER && line.hasCallsThatLeaveOnOutage();
        for (Waiter.Place place : outage || !stalled.isEmpty() ? line.calls().all() : List.<Waiter.Place>of()) {
            Waiter waiter = place.waiter();
            if (outage && place.target().leavesOnOutage()) {
                decide(waiter, waits -> new Decision.Outage(place.target().spec(), waits), now);
            } else if (stalled.contains(waiter.terms().patience())) {
                refuse(place, Refusal.of(Refusal.Reason.NO_PROGRESS), now);
            }
        }
    }

    private boolean refuseIfHopeless(Waiter.Place place, CallQueue.Load ahead, Moment now) {
        Refusal refusal = place.target().notBefore().orLater(now).isAfter(closesAt) || now.equals(closesAt)
                ? Refusal.of(Refusal.Reason.SHUTDOWN)
                : forecast.refusal(
                        scopes.get(place.queue().scope()), place.waiter().terms(), ahead, closesAt, now);
        if (refusal != null) {
            refuse(place, refusal, now);
        }
        return refusal != null;
    }

    private Claim claim(Waiter.Place place, ScopeState scope, Cost cost, boolean test, boolean paced, Moment now) {
        queues.remove(place.waiter(), place, now);
        place.waiter().claiming(true);
        Claim claim = new Claim(place, scope, scopes.pool(place.queue()), Claim.steps(scope), cost, test, paced);
        // From here the claim keeps the scope open, whatever becomes of the call.
        scopes.use(scope.spec(), place.queue().pool(), now);
        scope.claimedTests(test ? 1 : 0);
        for (Tier tier : scope.path()) {
            tier.budget().claim(cost);
            if (place.queue().sharedOut()) {
                tier.backgroundStarted(cost, settings.backgroundShare(), now);
            }
        }
        if (claim.pool() != null) {
            claim.pool().budget().takeSlot(true);
        }
        return claim;
    }

    /** The claim's permits are in hand. False if its call has left in the meantime. */
    boolean grant(Claim claim, @Nullable WaitCause waitedFor, Permit permit, Moment now) {
        Waiter waiter = claim.place().waiter();
        if (waiter.isDecided()) {
            return false;
        }
        unclaim(claim);
        if (waitedFor != null) {
            waiter.waited(waitedFor, now);
        }
        for (Tier tier : claim.pool() == null
                ? claim.scope().path()
                : Stream.concat(claim.scope().path().stream(), Stream.of(claim.pool()))
                        .toList()) {
            tier.turns().served(now);
            if (claim.isChat()) {
                tier.budget().noteChat(claim.cost(), now);
            }
        }
        decide(waiter, waits -> new Decision.Granted(claim.place().target().spec(), waits, permit), now);
        return true;
    }

    /** The claim came to nothing, for this reason or because its call has left. The call goes back to its place. */
    void putBack(Claim claim, Readiness.@Nullable Wait denied, Moment now) {
        unclaim(claim);
        if (claim.place().queue().sharedOut()) {
            claim.scope().path().forEach(tier -> tier.backgroundUnsent(claim.cost(), settings.backgroundShare()));
        }
        Waiter waiter = claim.place().waiter();
        if (denied != null && !waiter.isDecided()) {
            claim.scope().denied(denied);
            waiter.claiming(false);
            waiter.waited(denied.cause(), now);
            for (Waiter.Place place : waiter.places()) {
                WaitingLine line = queues.add(place, true, now);
                if (line != null && place == claim.place()) {
                    queues.wake(queues.leaveTurn(line));
                    queues.waitFor(line, denied, waiter.terms().priority(), denied.until(), now);
                }
                queues.wake(place.queue());
            }
            makeRoom(waiter, now);
            announce(waiter, now);
        }
        leaveConnection(claim);
        release(claim, now);
    }

    private void unclaim(Claim claim) {
        claim.scope().claimedTests(claim.test() ? -1 : 0);
        claim.scope().path().forEach(tier -> tier.budget().claim(claim.cost().times(-1)));
    }

    void leaveConnection(Claim claim) {
        if (claim.pool() != null) {
            claim.pool().budget().releaseSlot();
            queues.wake(claim.pool().turns().first());
        }
    }

    /** The claim's attempt is over. */
    void release(Claim claim, Moment now) {
        if (claim.place().queue().sharedOut()) {
            claim.scope().path().forEach(Tier::backgroundEnded);
        }
        claim.scope().path().forEach(tier -> queues.wake(tier.turns().first()));
        queues.wake(claim.scope());
        scopes.leave(claim.place().queue(), now);
    }

    /** Null if a decision was made first. */
    @Nullable
    Waits cancel(Waiter waiter, Moment now) {
        if (waiter.isDecided()) {
            return null;
        }
        leave(waiter, now);
        return waiter.waits();
    }

    void refuse(Waiter waiter, Refusal refusal, Moment now) {
        incidents.refused(waiter.request().targets().get(0).spec(), refusal, now);
        decide(
                waiter,
                waits -> new Decision.Refused(waiter.request().targets().get(0).spec(), waits, refusal),
                now);
    }

    private void refuse(Waiter.Place place, Refusal refusal, Moment now) {
        incidents.refused(place.target().spec(), refusal, now);
        decide(place.waiter(), waits -> new Decision.Refused(place.target().spec(), waits, refusal), now);
    }

    private void decide(Waiter waiter, Function<Waits, Decision> decision, Moment now) {
        leave(waiter, now);
        afterwards.accept(waiter.telling(decision.apply(waiter.waits())));
    }

    private void leave(Waiter waiter, Moment now) {
        waiter.decide();
        if (!waiter.isClaiming()) {
            queues.remove(waiter, null, now);
        }
        backlog.remove(waiter);
        waiter.places().forEach(place -> scopes.leave(place.queue(), now));
    }

    /** No call waits beyond this time. */
    void closeAt(Moment time, Moment now) {
        closesAt = time;
        for (Waiter waiter : time.equals(Moment.NEVER) ? List.<Waiter>of() : backlog.all()) {
            if (!waiter.isClaiming()) {
                refuseIfHopeless(waiter.places().get(0), CallQueue.Load.NONE, now);
            }
        }
    }

    /** Does what is due by now: deadlines, the end of a shutdown, backoffs, and idle scopes. */
    void tick(Moment now) {
        for (Waiter late = backlog.mostPressed();
                late != null && !late.terms().deadline().orEarlier(closesAt).isAfter(now);
                late = backlog.mostPressed()) {
            ScopeState scope = scopes.get(late.places().get(0).queue().scope());
            refuse(
                    late,
                    forecast.refusal(
                            closesAt.isAfter(now) ? Refusal.Reason.DEADLINE : Refusal.Reason.SHUTDOWN,
                            forecast.wait(scope, late.terms().demand(), CallQueue.Load.NONE, now),
                            now),
                    now);
        }
        queues.wakeDue(now);
        if (!scopes.nextEviction().isAfter(now)) {
            scopes.evictOldest(now);
        }
    }

    Moment nextTick() {
        Waiter pressed = backlog.mostPressed();
        // After a shutdown a call may still go at once, so it gets a moment to take its permits.
        Moment deadline = pressed == null
                ? Moment.NEVER
                : pressed.terms()
                        .deadline()
                        .orEarlier(closesAt.orLater(pressed.since().plus(1)));
        return deadline.orEarlier(queues.nextWake()).orEarlier(scopes.nextEviction());
    }
}
