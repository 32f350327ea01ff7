package dev.ratelimit.admission;

import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Bucket;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.Cost;
import dev.ratelimit.budget.Hold;
import dev.ratelimit.budget.KnownLimit;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.learning.TokenCosts;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One look at whether the head of a queue may go. It changes nothing, and names the cause if the answer is no. */
final class Inspector {

    /** For a wait whose end cannot be worked out: a reserve that runs down, or a share that others hold. */
    private static final double LOOK_AGAIN_SECONDS = 0.1;

    /** Chat goes at once even while the ramp holds a batch back. */
    private static final double CHAT_OVERDRAFT = 8;

    /** From this attempt on, a call waits for more room than a learned limit seems to need. */
    static final int CAREFUL_ATTEMPTS = 2;

    private final ScopeState scope;
    private final WaitingLine line;
    private final Request request;
    private final Cost cost;
    private final Turns.Turn turn;
    private final Moment now;
    private boolean test;
    private boolean testsHold;
    private boolean ramped;

    Inspector(ScopeState scope, WaitingLine line, Request head, Cost cost, Moment now) {
        this.scope = scope;
        this.line = line;
        this.request = head;
        this.cost = cost;
        this.turn = line.turnFor(head.terms().priority());
        this.now = now;
        this.ramped = !scope.spec().isTenant();
    }

    Inspector withoutRamp() {
        ramped = false;
        return this;
    }

    /** {@code latest} is the last moment that the call would wait for. */
    Readiness inspect(@Nullable Tier pool, double backgroundShare, Moment latest) {
        Readiness.Wait wait = held(latest);
        wait = wait != null ? wait : retryOrShare(backgroundShare);
        for (int i = 0; wait == null && i < scope.path().size(); i++) {
            wait = at(scope.path().get(i));
        }
        wait = wait != null || pool == null ? wait : at(pool);
        return wait != null ? wait : new Readiness.Go(test);
    }

    private Readiness.@Nullable Wait held(Moment latest) {
        for (Tier tier : scope.path()) {
            Hold hold = tier.budget().hold(now);
            if (hold != null) {
                Moment testAt = hold.why() == Hold.Why.OPERATOR
                        ? hold.until()
                        : isSlotFree(hold)
                                ? now
                                : hold.until().isAfter(latest)
                                        ? hold.lastChanceAt()
                                        : hold.testAt(tier.budget().reopensAfter(hold.confirmedAt()));
                if (testAt.isAfter(now) || scope.awaitsTest()) {
                    return Readiness.Wait.of(hold, testAt.isAfter(now) ? testAt : Moment.NEVER);
                }
                test = true;
                testsHold = true;
            }
        }
        Readiness.Wait denied = scope.denied();
        if (scope.learner().awaitsTest()) {
            return Readiness.Wait.of(WaitCause.LOCAL_BACKOFF, Moment.NEVER);
        }
        // The store turns a batch away sooner than it does chat.
        return denied != null
                        && denied.until().isAfter(now)
                        && (scope.isInOutage() || !turn.chat() || denied.equals(line.lastWait()))
                ? denied
                : null;
    }

    /** If running calls seem to be the trouble, the moment to test is when one has ended. */
    private boolean isSlotFree(Hold hold) {
        Budget budget = scope.budget();
        return hold.why() == Hold.Why.BACKOFF
                && budget.learnedSlots().cap() != Budget.UNCAPPED
                && budget.running() < budget.slots()
                && scope.progress().succeededAt().isAfter(hold.confirmedAt());
    }

    private Readiness.@Nullable Wait retryOrShare(double share) {
        WaitCause cause = scope.isInOutage() ? WaitCause.OPEN_BREAKER : WaitCause.LOCAL_BACKOFF;
        // The end of a trouble must not be tested with a call that may fail by itself.
        if (request.attempts() > 0 && (test || scope.isInOutage()) && hasFirstAttempts()) {
            return Readiness.Wait.of(cause, now.plus(LOOK_AGAIN_SECONDS));
        }
        // While the same calls run, another attempt would only be refused again.
        if (request.attempts() >= CAREFUL_ATTEMPTS
                && line.key().stage() == QueueKey.Stage.AFTER_REFUSAL
                && scope.budget().running() >= scope.learner().crowded()) {
            return Readiness.Wait.of(WaitCause.CONCURRENCY, now.plus(LOOK_AGAIN_SECONDS));
        }
        if (line.key().stage() == QueueKey.Stage.AFTER_FAILURE
                && scope.retries().readyAt().isAfter(now)) {
            return Readiness.Wait.of(cause, scope.retries().readyAt());
        }
        for (Tier tier : line.key().sharedOut() ? scope.path() : List.<Tier>of()) {
            if (!tier.hasBackgroundSlot(share)) {
                return Readiness.Wait.of(WaitCause.CONCURRENCY, now.plus(LOOK_AGAIN_SECONDS));
            }
            if (tier.backgroundReadyAt().isAfter(now)) {
                return Readiness.Wait.of(
                        tier.budget().refillSeconds(cost) > tier.budget().refillSeconds(Cost.only(Unit.REQUESTS, 1))
                                ? WaitCause.TOKEN_BUDGET
                                : WaitCause.REQUEST_BUDGET,
                        tier.backgroundReadyAt());
            }
        }
        return null;
    }

    private Readiness.@Nullable Wait at(Tier tier) {
        Turns turns = tier.turns();
        if (turns.isBefore(turn) && (ramped || turns.cause() != WaitCause.RAMP)) {
            return new Readiness.Wait(turns.cause(), Moment.NEVER, TimeSource.UNKNOWN, turns);
        }
        // A call that chat is waiting behind must not wait for the room that is kept for chat.
        boolean urgent = turn.chat() || turns.hasChat();
        Readiness.Wait longest = slots(tier, urgent);
        for (KnownLimit known : tier.budget().limits()) {
            Readiness.Wait wait = cost.in(known.unit()) == 0 || (!ramped && known.source() == KnownLimit.Source.RAMP)
                    ? null
                    : limit(tier, known, urgent);
            longest = wait == null ? longest : wait.orLonger(longest);
        }
        return longest;
    }

    private Readiness.@Nullable Wait slots(Tier tier, boolean urgent) {
        Budget budget = tier.budget();
        boolean learned = budget.slots() < budget.fixedSlots();
        int careful = learned && request.attempts() > CAREFUL_ATTEMPTS && budget.slots() > 1 ? 1 : 0;
        if (budget.running()
                < budget.slots()
                        - (urgent
                                ? 0
                                : Math.max(
                                        careful,
                                        Reserve.slots(budget, request.terms().priority(), now)))) {
            return null;
        }
        Moment testAt = !learned || budget.running() >= budget.fixedSlots()
                ? Moment.NEVER
                : testsHold ? now : scope.learner().hiddenTestAt();
        return unlessTested(
                testAt, new Readiness.Wait(WaitCause.CONCURRENCY, Moment.NEVER, TimeSource.UNKNOWN, tier.turns()));
    }

    private Readiness.@Nullable Wait limit(Tier tier, KnownLimit known, boolean urgent) {
        Limit limit = known.limit();
        double amount = known.amountOf(cost) * tier.budget().instances();
        Moment fitsAt = limit.reaches(Math.min(limit.capacity(), amount + reserve(tier, known, amount, urgent)), now);
        if (!fitsAt.isAfter(now)) {
            return null;
        }
        boolean learned = known.source() == KnownLimit.Source.LEARNED;
        if (limit.reaches(Math.min(limit.capacity(), amount), now).isAfter(now) || (learned && testsHold)) {
            return unlessTested(
                    learned && testsHold ? now : scope.learner().testAt(known, amount, fitsAt, now),
                    Readiness.Wait.of(known, fitsAt, tier.turns()));
        }
        if (!(limit instanceof Bucket)) {
            // What a window keeps for chat runs down with time.
            return Readiness.Wait.of(known, fitsAt.orEarlier(now.plus(LOOK_AGAIN_SECONDS)), tier.turns());
        }
        // A bucket can be tested only when it is empty, and its reserve is soon back.
        Moment testAt = learned && mayTest() ? scope.learner().hiddenTestAt() : Moment.NEVER;
        return testAt.isAfter(now) ? Readiness.Wait.of(known, fitsAt.orEarlier(testAt), tier.turns()) : null;
    }

    private double reserve(Tier tier, KnownLimit known, double amount, boolean urgent) {
        if (known.source() == KnownLimit.Source.RAMP) {
            return urgent ? -CHAT_OVERDRAFT : 0;
        }
        TokenCosts costs = scope.learner().costs();
        double error = Reserve.forError(known, costs, amount);
        if (urgent) {
            return error;
        }
        CallQueue.Load behind = line.calls().behind();
        double waiting = behind.calls() == 0
                ? 0
                : behind.calls()
                        * costs.estimate(request.terms().demand().withInput(behind.meanTokens()))
                                .in(known.unit());
        double careful = known.source() != KnownLimit.Source.CONFIGURED && request.attempts() >= CAREFUL_ATTEMPTS
                ? amount * (request.attempts() - 1)
                : 0;
        // What is kept for chat would keep a tenant's own batch from its cap.
        return scope.spec().isTenant()
                ? 0
                : error
                        + careful
                        + Reserve.of(
                                known, tier.budget().chat(), request.terms().priority(), waiting, now);
    }

    /** A test uses a call with attempts to spare. */
    private boolean mayTest() {
        return !scope.awaitsTest()
                && (request.attempts() == 0 || (request.attempts() <= CAREFUL_ATTEMPTS && !hasFirstAttempts()));
    }

    private boolean hasFirstAttempts() {
        return scope.lines().stream().anyMatch(other -> other.key().stage() == QueueKey.Stage.FIRST);
    }

    /** Null if the call goes as the test. One that may not gives up its turn once the test is due, so that another can. */
    private Readiness.@Nullable Wait unlessTested(Moment testAt, Readiness.Wait wait) {
        if (testAt.isAfter(now)) {
            return new Readiness.Wait(wait.cause(), wait.until().orEarlier(testAt), wait.source(), wait.turns());
        }
        if (testsHold || mayTest()) {
            test = true;
            return null;
        }
        return Readiness.Wait.of(wait.cause(), wait.until().orEarlier(now.plus(LOOK_AGAIN_SECONDS)));
    }
}
