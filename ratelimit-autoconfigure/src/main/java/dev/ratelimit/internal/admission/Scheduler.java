package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.learning.TokenCosts;
import java.time.Clock;
import java.util.EnumSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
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
    private final TenantLedger tenants;
    private final Queues queues;
    private final Backlog backlog;
    private final ClientBacklog clients = new ClientBacklog();
    private final Gates gates;
    private final Choice choice;
    private final Forecast forecast;
    private final Claims claims;
    private final Incidents incidents;
    private final Consumer<Runnable> afterwards;
    private final Consumer<Claim> takePermits;
    private Moment closesAt = Moment.NEVER;

    Scheduler(
            AdmissionSettings settings,
            Scopes scopes,
            TenantLedger tenants,
            Clock clock,
            Consumer<Runnable> afterwards,
            Consumer<Claim> takePermits) {
        this.settings = settings;
        this.scopes = scopes;
        this.tenants = tenants;
        this.queues = new Queues(scopes);
        this.backlog = new Backlog(settings);
        this.gates = new Gates(settings, clients);
        this.choice = new Choice(scopes);
        this.forecast = new Forecast(settings, gates, clock);
        this.claims = new Claims(settings, scopes, tenants, queues, choice);
        this.incidents = new Incidents(afterwards);
        this.afterwards = afterwards;
        this.takePermits = takePermits;
    }

    Queues queues() {
        return queues;
    }

    Backlog backlog() {
        return backlog;
    }

    ClientBacklog clients() {
        return clients;
    }

    Forecast forecast() {
        return forecast;
    }

    Claims claims() {
        return claims;
    }

    Incidents incidents() {
        return incidents;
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
        if (waiter.isDecided() || !addPlaces(waiter, now)) {
            return null;
        }
        for (Waiter.Place place : waiter.places()) {
            ScopeState scope = scopes.get(place.queue().scope());
            // Of calls that stand in several queues, nobody knows how many this one will serve.
            CallQueue.Load ahead = request.attempts() > 0 || request.targets().size() > 1
                    ? CallQueue.Load.NONE
                    : Forecast.ahead(scope, terms);
            WaitingLine line = queues.add(place, false, now);
            Claim claim = line != null && line.calls().head() == place ? advance(line, place, now) : null;
            if (claim != null || waiter.isDecided() || refuseIfHopeless(place, ahead, now)) {
                return claim;
            }
        }
        makeRoom(waiter, now);
        announce(waiter, now);
        return null;
    }

    /** False if the call has been refused, because there is no room for its tenant or its scope. */
    private boolean addPlaces(Waiter waiter, Moment now) {
        Request request = waiter.request();
        Request.Terms terms = request.terms();
        int ahead = backlog.waiting(terms.tenant());
        backlog.add(waiter);
        if (!terms.capped().isEmpty()) {
            waiter.accounts(terms.capped().stream()
                    .map(tenant -> tenants.use(tenant, now))
                    .filter(Objects::nonNull)
                    .toList());
        }
        for (Request.Target target : waiter.accounts().size() < terms.capped().size()
                ? List.<Request.Target>of()
                : choice.order(waiter, now)) {
            if (scopes.use(target.spec(), terms.pool(), now)) {
                Waiter.Place place = waiter.addPlace(target, QueueKey.of(request, target, settings.backgroundShare()));
                Wait capped = place.capWait(
                        scopes.get(target.spec().scope()).learner().costs(), ahead, now);
                if (capped != null && capped.cause() == WaitCause.TENANT_LIMIT) {
                    heldByCap(place);
                }
            }
        }
        if (waiter.places().isEmpty()) {
            refuse(waiter, Refusal.of(Refusal.Reason.QUEUE_FULL), now);
        }
        return !waiter.isDecided();
    }

    /** A place that stands in no queue will join its tenant's own. */
    private void heldByCap(Waiter.Place place) {
        place.moveTo(place.queue().cappedBy(place.waiter().terms().tenant()));
        backlog.heldByCap(place.waiter());
    }

    /** A call's wait for its caps, or for the queues that came to them before its own. */
    private static @Nullable Wait capWait(Waiter.Place place, ScopeState scope, QueueOrder.Turn turn, Moment now) {
        for (TenantAccount account : place.waiter().accounts()) {
            QueueOrder order = account.order();
            if (!place.waiter().terms().nested() && order.isBefore(turn)) {
                return Wait.behind(order);
            }
        }
        return place.capWait(scope.learner().costs(), 0, now);
    }

    /** A retry is let in regardless: its bytes are already held, and what was running bounds how many there are. */
    private void makeRoom(Waiter waiter, Moment now) {
        while (waiter.request().attempts() == 0 && !waiter.isDecided() && !waiter.isClaiming() && backlog.usage() > 1) {
            Waiter leaving = backlog.givesWayTo(waiter);
            sendOrRefuse(
                    leaving,
                    Refusal.of(backlog.isHeldByCap(leaving) ? Refusal.Reason.TENANT_LIMIT : Refusal.Reason.QUEUE_FULL),
                    now);
        }
    }

    private void announce(Waiter waiter, Moment now) {
        if (waiter.isDecided() || waiter.isClaiming() || !waiter.announce()) {
            return;
        }
        Waiter.Place first = waiter.places().getFirst();
        Request.Target target = first.target();
        WaitingLine line = scopes.get(first.queue().scope()).line(first.queue());
        WaitCause cause = line != null && !target.notBefore().isAfter(now)
                ? line.cause()
                : target.hintUntil().isAfter(now) ? WaitCause.SERVER_HINT : WaitCause.LOCAL_BACKOFF;
        afterwards.accept(waiter.telling(
                new Decision.Waiting(target.spec(), cause, first.queue().cappedTenant())));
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
        Waiter waiter = head.waiter();
        Wait before = line.lastWait();
        QueueKey behind = queues.leaveTurn(line);
        QueueOrder.Turn turn = line.turnFor(waiter.terms().priority());
        // A call that chat is waiting behind must not wait for caution either.
        Applicant call =
                applicant(scope, line, head, !turn.chat() && waiter.terms().exemption() == Request.Exemption.NONE, now);
        scope.asked(call.cost());
        Wait wait = wait(call, head, turn, now);
        if (wait == null || !wait.nextLook().isAfter(now)) {
            queues.wake(behind);
            return claims.take(head, call, wait != null, before != null && before.cause() == WaitCause.RAMP, now);
        }
        if (wait.cause() == WaitCause.TENANT_LIMIT && line.key().cappedTenant() == null) {
            // Only this tenant is to wait, so the call leaves the line that it shares with others.
            queues.wake(behind);
            queues.move(head, line.key().cappedBy(waiter.terms().tenant()), now);
            backlog.heldByCap(waiter);
            return null;
        }
        waitFor(scope, line, wait, waiter.terms().priority(), now);
        // Whoever is first there now has not looked at the budget since this line stood before it.
        QueueOrder left = before == null ? null : before.order();
        queues.wake(left != null && line.key().equals(left.first()) ? null : behind);
        if (!waiter.isDecided()) {
            refuseIfHopeless(head, CallQueue.Load.NONE, now);
        }
        return null;
    }

    private Applicant applicant(ScopeState scope, WaitingLine line, Waiter.Place place, boolean cautious, Moment now) {
        Request request = place.waiter().request();
        Request.Terms terms = request.terms();
        TokenCosts costs = scope.learner().costs();
        return new Applicant(
                scope,
                line.key(),
                terms,
                request.attempts(),
                costs.estimate(terms.demand()),
                Cost.NONE,
                line.calls().behind().cost(costs, terms.demand()),
                cautious ? Applicant.Strictness.ALL : Applicant.Strictness.LIMITS,
                terms.deadline().orEarlier(closesAt).orEarlier(now.plus(settings.patience(terms.patience()))));
    }

    private @Nullable Wait wait(Applicant call, Waiter.Place place, QueueOrder.Turn turn, Moment now) {
        if (call.scope().releases(place.target())) {
            return gates.connections(call, scopes.pool(place.queue()), now);
        }
        Wait denied = place.denied();
        Wait wait = denied != null && denied.nextLook().isAfter(now) ? denied : capWait(place, call.scope(), turn, now);
        wait = wait != null ? wait : choice.readyAt(place, now);
        return wait != null ? wait : gates.first(call, turn, scopes.pool(place.queue()), now);
    }

    private void waitFor(ScopeState scope, WaitingLine line, Wait wait, Priority head, Moment now) {
        // A pause is no stall, and to a batch neither is a long wait with a known end.
        if (wait.cause() == WaitCause.OPERATOR
                || (wait.hasKnownEnd()
                        && wait.until().since(now) > Hold.LONG_SECONDS
                        && wait.cause() != WaitCause.TENANT_LIMIT
                        && line.patience().contains(Priority.BACKGROUND))) {
            scope.progress(scope.progress().restarted(wait.until()));
        }
        Wait spent = wait.nextLook().since(now) > Hold.LONG_SECONDS ? scope.spentLimit(now) : null;
        if (spent != null) {
            incidents.spent(scope.spec().scope(), forecast.instant(spent.until(), now), now);
        }
        Moment logAt = line.busySince().plus(LONG_WAIT_SECONDS);
        if (!line.isLogged() && !logAt.isAfter(now)) {
            line.logged();
            incidents.longWait(scope, LONG_WAIT_SECONDS, line.calls().size(), wait.cause(), now);
        }
        Moment lookAgain = line.isLogged() ? wait.nextLook() : wait.nextLook().orEarlier(logAt);
        Set<Priority> stalled = EnumSet.noneOf(Priority.class);
        for (Priority patience :
                keepsItsPlace(requireNonNull(line.calls().head()), now) ? Set.<Priority>of() : line.patience()) {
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
            if (outage && place.target().onOutage() == Request.OnOutage.LEAVE) {
                decide(waiter, waits -> new Decision.Outage(place.target().spec(), waits), now);
            } else if (stalled.contains(waiter.terms().patience())) {
                refuse(
                        waiter,
                        place.target(),
                        forecast.refusal(Refusal.Reason.NO_PROGRESS, Wait.withNoKnownEnd(wait.cause()), now),
                        now);
            }
        }
    }

    private boolean refuseIfHopeless(Waiter.Place place, CallQueue.Load ahead, Moment now) {
        if (place.target().notBefore().orLater(now).isAfter(closesAt) || now.equals(closesAt)) {
            sendOrRefuse(place.waiter(), Refusal.of(Refusal.Reason.SHUTDOWN), now);
            return true;
        }
        Refusal refusal =
                keepsItsPlace(place, now) || scopes.get(place.queue().scope()).releases(place.target())
                        ? null
                        : forecast.refusal(scopes.get(place.queue().scope()), place, ahead, closesAt, now);
        if (refusal != null) {
            refuse(place.waiter(), place.target(), refusal, now);
        }
        return refusal != null;
    }

    /** A call does not give up on a member that it passes over, so that a long batch finds it again once it is back. */
    private boolean keepsItsPlace(Waiter.Place place, Moment now) {
        return place.target().role().kind() != Request.Role.Kind.IN_ORDER && choice.hasBetter(place, now);
    }

    /** The call can wait no longer. Caution is no reason to refuse it, so it is sent if nothing else holds it back. */
    void sendOrRefuse(Waiter waiter, Refusal refusal, Moment now) {
        if (waiter.isClaiming()) {
            // It is nearly on its way.
            backlog.remove(waiter);
            waiter.outOfTime(refusal);
            return;
        }
        for (Waiter.Place place : waiter.places()) {
            ScopeState scope = scopes.get(place.queue().scope());
            WaitingLine line = scope.line(place.queue());
            // Behind calls that wait for a real limit, it would only take their room.
            if (line != null && line.calls().holds(place) && (line.calls().head() == place || line.waitsForCaution())) {
                Applicant call = applicant(scope, line, place, false, now);
                if (wait(call, place, line.turnFor(waiter.terms().priority()), now) == null) {
                    Claim claim = claims.take(place, call, false, false, now);
                    sendOrRefuse(waiter, refusal, now);
                    afterwards.accept(() -> takePermits.accept(claim));
                    return;
                }
            }
        }
        refuse(waiter, refusal, now);
    }

    /** The claim's permits are in hand. False if its call has left in the meantime. */
    boolean grant(Claim claim, @Nullable WaitCause waitedFor, Permit permit, Moment now) {
        Waiter waiter = claim.place().waiter();
        if (waiter.isDecided()) {
            return false;
        }
        claims.sent(claim, now);
        if (waitedFor != null) {
            waiter.waited(waitedFor, now);
        }
        decide(waiter, waits -> new Decision.Granted(claim.place().target().spec(), waits, permit), now);
        return true;
    }

    /** The claim came to nothing, for this reason or because its call has left. The call goes back to its place. */
    void putBack(Claim claim, @Nullable Wait denied, Moment now) {
        Waiter waiter = claim.place().waiter();
        Refusal outOfTime = waiter.outOfTime();
        claims.undo(claim, now);
        if (denied == null || waiter.isDecided()) {
            return;
        }
        if (outOfTime != null) {
            refuse(waiter, outOfTime, now);
            return;
        }
        claim.place().denied(denied);
        waiter.claiming(false);
        waiter.waited(denied.cause(), now);
        for (Waiter.Place place : waiter.places()) {
            if (denied.cause() == WaitCause.TENANT_LIMIT) {
                heldByCap(place);
            }
            WaitingLine line = queues.add(place, true, now);
            if (line != null && place == claim.place()) {
                queues.wake(queues.leaveTurn(line));
                queues.waitFor(line, denied, waiter.terms().priority(), denied.nextLook(), now);
            }
            queues.wake(place.queue());
        }
        makeRoom(waiter, now);
        announce(waiter, now);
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
        refuse(waiter, waiter.request().targets().getFirst(), refusal, now);
    }

    private void refuse(Waiter waiter, Request.Target target, Refusal refusal, Moment now) {
        if (refusal.reason() == Refusal.Reason.TENANT_LIMIT) {
            tenants.refused(waiter.terms().tenant(), now);
        }
        incidents.refused(target.spec().scope(), waiter.terms().capped(), refusal, now);
        decide(waiter, waits -> new Decision.Refused(target.spec(), waits, refusal), now);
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
        waiter.accounts().forEach(TenantAccount::leave);
    }

    /** No call waits beyond this time. */
    void closeAt(Moment time, Moment now) {
        closesAt = time;
        for (Waiter waiter : time.equals(Moment.NEVER) ? List.<Waiter>of() : backlog.all()) {
            if (!waiter.isClaiming()) {
                refuseIfHopeless(waiter.places().getFirst(), CallQueue.Load.NONE, now);
            }
        }
    }

    /** Does what is due by now: deadlines, the end of a shutdown, backoffs, and idle scopes. */
    void tick(Moment now) {
        for (Waiter late = backlog.mostPressed();
                late != null && !lastMoment(late).isAfter(now);
                late = backlog.mostPressed()) {
            ScopeState scope = scopes.get(late.places().getFirst().queue().scope());
            Wait capped = late.places().getFirst().capWait(scope.learner().costs(), 0, now);
            Wait known = capped != null ? capped : forecast.certainWait(scope, late.terms(), CallQueue.Load.NONE, now);
            sendOrRefuse(
                    late,
                    forecast.refusal(
                            closesAt.isAfter(now) ? Refusal.Reason.DEADLINE : Refusal.Reason.SHUTDOWN, known, now),
                    now);
        }
        queues.wakeDue(now);
        if (!scopes.nextEviction().isAfter(now)) {
            scopes.evictOldest(now);
        }
    }

    private Moment lastMoment(@Nullable Waiter waiter) {
        return waiter == null ? Moment.NEVER : waiter.terms().deadline().orEarlier(closesAt);
    }

    Moment nextTick() {
        return lastMoment(backlog.mostPressed()).orEarlier(queues.nextWake()).orEarlier(scopes.nextEviction());
    }
}
