package dev.ratelimit.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.BudgetStore;
import dev.ratelimit.budget.Claim;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Pause;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One scope's queue, and the loop that lets its calls go. It has one timer, and runs under the admission's lock. */
final class Lane {

    private static final Logger LOG = LoggerFactory.getLogger(Lane.class);
    private static final Priority[] PRIORITIES = Priority.values();
    private static final CallQueue.Ahead NOBODY = new CallQueue.Ahead(0, 0);
    /** Between scopes that share a tier, a lower priority counts as having come this many seconds later. */
    private static final double[] HANDICAP = {0, 5, 30};

    private static final double LONG_WAIT_SECONDS = 30;

    /** Running answers are progress that cannot be seen yet; past this they are taken to hang. */
    private static final double LONGEST_ANSWER_SECONDS = 1800;

    final Admission admission;
    final long id;
    final LaneSpec spec;
    /** Model, account, perhaps provider, host. */
    final Tier[] path;
    /** The budgets that a store shares: all but the host's, which guards this process's connection pool. */
    final List<Budget> budgets;

    final Breaker breaker;
    final BudgetStore.Ledger ledger;
    final WaitingRoom room = new WaitingRoom();
    final Answers answers;
    final Forecast forecast = new Forecast(this);

    double turn;
    double usedAt;
    boolean touched;
    boolean tagged;
    private final List<Permit> claims = new ArrayList<>(0);
    private final double[] deniedUntil = new double[PRIORITIES.length];
    private @Nullable Brake brake;
    private double headSince;
    private double busySince;
    private boolean logged;
    private double timerAt = Double.POSITIVE_INFINITY;
    private Runnable cancelTimer = () -> {};

    Lane(Admission admission, long id, LaneSpec spec, Tier[] path, Breaker breaker, BudgetStore store) {
        this.admission = admission;
        this.id = id;
        this.spec = spec;
        this.path = path;
        this.breaker = breaker;
        this.budgets =
                Arrays.stream(path, 0, path.length - 1).map(tier -> tier.budget).toList();
        this.answers = new Answers(this, path[0].budget, admission.now);
        this.ledger = store.open(
                spec.scope(),
                budgets,
                task -> admission.locked(() -> {
                    task.run();
                    admission.touch(this);
                }));
    }

    /** The usual case: nobody waits and nothing brakes, so the call goes without being queued. */
    boolean passes(Ticket ticket, double now) {
        // With a brake, this lane may stand in a tier's order, where its turn must not change.
        if (brake != null
                || room.size() > 0
                || !claims.isEmpty()
                || ticket.notBefore > now
                || ticket.afterFailure
                || (ticket.priority() == Priority.BACKGROUND && shareBrake(now) != null)) {
            return false;
        }
        headSince = now;
        double[] cost = budgets.get(0).charges().cost(ticket.waiter.demand);
        return brake(ticket, cost, now) == null && claim(ticket, cost, false, null, now);
    }

    /** Why the ticket should not join the queue; null if it should, or if it has gone out as a probe. */
    @Nullable
    Refusal screen(Ticket ticket, double now) {
        Refusal refusal = forecast.refusal(
                ticket,
                ticket.waiter.sentBefore ? NOBODY : room.queue.ahead(ticket.priority(), ticket.waiter.tenant),
                now);
        boolean mayProbe = !ticket.waiter.sentBefore
                && ticket.notBefore <= now
                && ticket.waiter.claimed == null
                && (refusal != null || forecast.block(now) != null)
                && breaker.brake(now) == null
                && Arrays.stream(path).allMatch(tier -> tier.slots.hasRoom(now));
        if (mayProbe && forecast.probes(ticket, refusal != null, now)) {
            claim(ticket, budgets.get(0).charges().cost(ticket.waiter.demand), true, null, now);
            return null;
        }
        return refusal;
    }

    void add(Ticket ticket, double now) {
        if (room.size() == 0) {
            busySince = now;
            headSince = now;
            logged = false;
        }
        room.add(ticket, now);
        admission.touch(this);
    }

    void advance(double now) {
        Brake before = brake;
        Tier left = before == null ? null : before.tier();
        if (left != null) {
            left.waiting.remove(this);
        }
        breaker.waiting.remove(this);
        brake = room.size() == 0 && claims.isEmpty() ? null : serve(before, now);
        double next = room.nextEvent(now);
        if (brake != null) {
            room.cause(brake.cause(), now);
            next = Math.min(
                    Math.min(next, now + brake.seconds()),
                    Math.min(giveUpIfStalled(brake, now), logIfLong(brake, now)));
            if (brake.tier() != null) {
                brake.tier().waiting.add(this);
            } else if (brake.cause() == WaitCause.OPEN_BREAKER) {
                breaker.waiting.add(this);
            }
        }
        if (left != null && !left.waiting.isEmpty() && left.waiting.first() != this) {
            left.wake();
        }
        for (Permit permit : claims) {
            next = permit.claim.decided() ? Math.min(next, permit.claim.dueAt()) : next;
        }
        arm(next, now);
        if (tagged) {
            admission.registries.refresh(this);
        }
    }

    /** Grants what can go, and returns what stops the next call. */
    private @Nullable Brake serve(@Nullable Brake before, double now) {
        room.wake(breaker.isOpen(), now);
        Limit lastLimit = before == null ? null : before.limit();
        Pause block = forecast.block(now);
        if (block != null && block.why() != Pause.Why.LONG_HINT) {
            room.all().stream()
                    .filter(ticket -> ticket.waiter.claimed == null)
                    .forEach(ticket -> admission.refuse(ticket, requireNonNull(forecast.refusal(ticket, NOBODY, now))));
        }
        if (breaker.isOpen() && breaker.brake(now) != null) {
            room.leavingOnBreaker().forEach(admission::divert);
        }
        for (Ticket late = room.overdue(now); late != null; late = room.overdue(now)) {
            admission.refuse(
                    late,
                    forecast.refusal(Refusal.Reason.DEADLINE, forecast.wait(late.waiter.demand, NOBODY, true, now)));
        }
        while (true) {
            Brake held = settleClaims(now);
            int open = PRIORITIES.length;
            for (Permit permit : claims) {
                open = Math.min(open, permit.ticket.priority().ordinal());
            }
            Brake share =
                    open == PRIORITIES.length && room.queue.size(Priority.BACKGROUND) > 0 ? shareBrake(now) : null;
            Ticket next = next(share != null ? open - 1 : open, now);
            if (next == null) {
                return held != null ? held : share;
            }
            double[] cost = budgets.get(0).charges().cost(next.waiter.demand);
            Brake found = brake(next, cost, now);
            if (found == null) {
                // Every call that a late timer lets go together was held by the same limit.
                claim(next, cost, false, lastLimit, now);
                continue;
            }
            boolean isLong = Double.isFinite(found.seconds()) && found.seconds() > longestWait(next.waiter, now);
            Refusal refusal = isLong ? forecast.refusal(next, NOBODY, now) : null;
            if (refusal == null) {
                return found;
            }
            admission.refuse(next, refusal);
        }
    }

    /** The next ticket among the first {@code priorities} ranks. One that is held back for caution lets chat pass. */
    private @Nullable Ticket next(int priorities, double now) {
        Ticket next = room.queue.next(priorities);
        Ticket chat = room.queue.head(Priority.INTERACTIVE);
        return next != null && chat != null && Caution.before(next, this, now) != null ? chat : next;
    }

    private double longestWait(Waiter waiter, double now) {
        return Math.min(waiter.deadline - now, admission.settings.patience(waiter.priority));
    }

    private @Nullable Brake brake(Ticket ticket, double[] cost, double now) {
        Brake found = pauseOrBreaker(now);
        double denied = deniedUntil[ticket.priority().ordinal()] - now;
        turn = headSince + HANDICAP[ticket.priority().ordinal()];
        for (int i = 0; found == null && i < path.length; i++) {
            found = path[i].brake(this, cost, ticket.priority() == Priority.INTERACTIVE, now);
        }
        found = found != null ? found : Caution.before(ticket, this, now);
        if (denied > 0 && (found == null || found.seconds() < denied)) {
            // The store had no room. With budget to spare here, it was the shared slots that ran out.
            return Brake.of(found == null ? WaitCause.CONCURRENCY : found.cause(), denied, TimeSource.UNKNOWN);
        }
        return found;
    }

    private @Nullable Brake pauseOrBreaker(double now) {
        Brake found = breaker.brake(now);
        for (int i = 0; i < budgets.size(); i++) {
            found = Brake.longer(found, Brake.of(budgets.get(i).pause(), now));
        }
        return found;
    }

    private @Nullable Brake shareBrake(double now) {
        double share = admission.settings.backgroundShare();
        for (int i = 0; share < 1 && i < path.length; i++) {
            Brake found = path[i].backgroundBrake(share, now);
            if (found != null) {
                if (found.cause() == WaitCause.CONCURRENCY) {
                    path[i].waitingForShare.add(this);
                }
                return found;
            }
        }
        return null;
    }

    /** Takes slots and budget at every tier; true if the call went at once. */
    private boolean claim(Ticket ticket, double[] cost, boolean probe, @Nullable Limit heldBy, double now) {
        for (Tier tier : path) {
            tier.slots.acquirePermission();
            if (ticket.priority() == Priority.BACKGROUND) {
                tier.backgroundStarted(cost, admission.settings.backgroundShare(), now);
            }
        }
        Permit permit =
                new Permit(this, ticket, new Claim(cost, ticket.priority() == Priority.INTERACTIVE, probe), heldBy);
        ledger.take(permit.claim, now);
        if (permit.claim.receipt() != null && permit.claim.dueAt() <= now) {
            grant(permit, now);
            return true;
        }
        ticket.waiter.claimed = permit;
        claims.add(permit);
        return false;
    }

    /** Acts on the store's decisions, and returns what the open claims wait for. */
    private @Nullable Brake settleClaims(double now) {
        Brake held = null;
        for (int i = 0; i < claims.size(); i++) {
            Permit permit = claims.get(i);
            Claim claim = permit.claim;
            Waiter waiter = permit.ticket.waiter;
            boolean wanted = waiter.claimed == permit;
            boolean granted = claim.receipt() != null;
            boolean tooLate = claim.dueAt() - now > longestWait(waiter, now);
            boolean stopped = granted && !claim.probe() && (tooLate || pauseOrBreaker(now) != null);
            if (!claim.decided() || (granted && wanted && !stopped && claim.dueAt() > now)) {
                held = claim.delay() == null
                        ? Brake.of(WaitCause.STORE, Double.POSITIVE_INFINITY, TimeSource.UNKNOWN)
                        : Brake.of(Brake.of(claim.delay(), null).cause(), claim.dueAt() - now, TimeSource.UNKNOWN);
                continue;
            }
            claims.remove(i--);
            waiter.claimed = wanted ? null : waiter.claimed;
            if (granted && wanted && !stopped) {
                grant(permit, now);
            } else {
                deniedUntil[waiter.priority.ordinal()] = granted ? 0 : claim.dueAt();
                release(permit);
                waiter.tickets.forEach(other -> admission.touch(requireNonNull(other.lane)));
            }
        }
        return held;
    }

    private void grant(Permit permit, double now) {
        Ticket ticket = permit.ticket;
        Budget.Delay delay = permit.claim.delay();
        permit.probesBreaker = breaker.send(now);
        permit.queueDelay = ticket.state == Ticket.State.QUEUED ? now - ticket.since : 0;
        answers.sent(permit, delay != null ? delay.limit() : permit.brake, now);
        room.queue.served(ticket);
        if (!ticket.waiter.sentBefore) {
            room.sentFirstAttempt(now);
        }
        for (Tier tier : path) {
            tier.grantedAt = now;
            if (!tier.limiters.isEmpty()) {
                tier.limiters.values().forEach(limiter -> limiter.taken(permit.claim.cost()));
            }
        }
        headSince = now;
        usedAt = now;
        admission.grant(ticket, permit);
    }

    void release(Permit permit) {
        permit.finished = true;
        usedAt = admission.now;
        Arrays.fill(deniedUntil, 0, permit.number > 0 ? deniedUntil.length : 0, 0);
        for (Tier tier : path) {
            tier.slots.onComplete();
            if (permit.ticket.priority() == Priority.BACKGROUND) {
                tier.backgroundEnded();
            }
        }
        ledger.release(permit.claim);
        admission.touch(this);
    }

    /** Ends the calls whose patience has run out, and returns when the next would. */
    private double giveUpIfStalled(Brake current, double now) {
        double next = Double.POSITIVE_INFINITY;
        if (current.cause() == WaitCause.OPERATOR) {
            answers.progressAt = now + current.seconds();
        }
        Tier shared = current.tier() == path[0] ? null : current.tier();
        double progress = Math.max(answers.progressAt, shared == null ? 0 : shared.grantedAt)
                + (current.cause() == WaitCause.CONCURRENCY ? LONGEST_ANSWER_SECONDS : 0);
        for (Priority priority : PRIORITIES) {
            double at = Math.max(progress, room.awakeSince(priority)) + admission.settings.patience(priority);
            if (at <= now) {
                room.awake(priority)
                        .forEach(ticket -> admission.refuse(ticket, Refusal.of(Refusal.Reason.NO_PROGRESS)));
            } else {
                next = Math.min(next, at);
            }
        }
        return next;
    }

    private double logIfLong(Brake current, double now) {
        if (!logged && now >= busySince + LONG_WAIT_SECONDS) {
            logged = true;
            int waiting = room.size();
            admission.afterwards(() -> LOG.info(
                    "Calls to {} have been waiting for {} s; {} wait now, cause {}",
                    spec.scope(),
                    (int) LONG_WAIT_SECONDS,
                    waiting,
                    current.cause()));
        }
        return logged ? Double.POSITIVE_INFINITY : busySince + LONG_WAIT_SECONDS;
    }

    /** A timer that is too early is left alone: firing for nothing costs less than moving it for every call. */
    private void arm(double at, double now) {
        if (at < timerAt) {
            cancelTimer.run();
            timerAt = at;
            cancelTimer = admission.ticker.schedule(
                    Math.max(1e-6, at - now),
                    () -> admission.locked(() -> {
                        timerAt = timerAt == at ? Double.POSITIVE_INFINITY : timerAt;
                        admission.touch(this);
                    }));
        }
    }

    boolean isIdle() {
        return room.size() == 0 && claims.isEmpty() && answers.running() == 0;
    }

    void close() {
        cancelTimer.run();
        ledger.close();
    }
}
