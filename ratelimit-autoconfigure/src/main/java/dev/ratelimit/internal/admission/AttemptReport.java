package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.ProbeSchedule;
import dev.ratelimit.internal.learning.Answer;
import dev.ratelimit.internal.learning.Learner;
import dev.ratelimit.internal.learning.Receipt;
import dev.ratelimit.internal.learning.RefusalEstimator;
import dev.ratelimit.internal.learning.Sent;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Tells a scope's learner about one attempt, and passes what that changes on to the queues, the meters and the store. */
final class AttemptReport {

    /** Refusals come in bursts, so a fit waits for the rest of one. */
    private static final double FIT_SECONDS = 0.05;

    private final AdmissionLock core;
    private final ScopeObserver observer;
    private final Claim claim;
    private final ScopeState scope;
    private @Nullable Receipt receipt;
    private Moment grantedAt = Moment.NEVER;
    private double queueSeconds;
    private long number;
    private double firstByteSeconds;
    private volatile boolean cutOff;
    private boolean opened;
    private volatile boolean probesLimit;
    private final AtomicBoolean finished = new AtomicBoolean();

    AttemptReport(AdmissionLock core, ScopeObserver observer, Claim claim) {
        this.core = core;
        this.observer = observer;
        this.claim = claim;
        this.scope = claim.scope();
    }

    /** Under the lock; the other methods take it themselves. */
    void sent(Moment now) {
        Request request = claim.request();
        Learner learner = scope.learner();
        queueSeconds = now.since(
                claim.place().waiter().since().orLater(claim.place().target().notBefore()));
        scope.progress(scope.progress().sent(now));
        receipt =
                learner.sent(request.call(), request.terms().demand(), claim.cost(), claim.probe(), claim.paced(), now);
        grantedAt = now;
        number = scope.health().sent(now);
        // A probe that passes may take the room of the next call, which is then refused in its place.
        probesLimit = (claim.probe() || (learner.isProbing() && request.attempts() <= Applicant.FEW_ATTEMPTS_LEFT))
                && scope.budget().hold(now) == null;
        if (claim.probe()) {
            core.scheduler().queues().wake(scope);
            awaitRefusal();
        }
    }

    /** A probe that is not refused soon after it has left has passed, however long its answer takes. */
    private void awaitRefusal() {
        Receipt own = requireNonNull(receipt);
        Sent leaving = own.sent();
        core.ticker()
                .schedule(
                        scope.learner().settleSeconds(),
                        () -> learn(now -> {
                            if (!finished.get() && !own.isUnsent() && own.sent().equals(leaving)) {
                                scope.learner().accepted(own, now);
                            }
                        }));
    }

    void waitsInClient() {
        core.read(_ -> {
            Receipt own = requireNonNull(receipt);
            if (isOnItsWay() && !own.isUnsent()) {
                own.waitsInClient();
                core.scheduler().clients().add(claim.place().queue());
                if (claim.probe()) {
                    core.ticker()
                            .schedule(
                                    ProbeSchedule.FRESH_SECONDS,
                                    () -> learn(_ -> scope.learner().stopAwaitingIfUnsent(own)));
                }
            }
            return true;
        });
    }

    void leaves(@Nullable Executor eventLoop) {
        core.change(now -> {
            if (isOnItsWay()) {
                leave(now);
                if (claim.probe()) {
                    awaitRefusal();
                }
            }
            if (eventLoop != null && core.scheduler().clients().startCheck(now.since(grantedAt), now)) {
                core.afterwards(() -> check(eventLoop));
            }
        });
    }

    private void check(Executor eventLoop) {
        eventLoop.execute(() -> {
            if (core.update(core.scheduler().clients()::checkAgain)) {
                check(eventLoop);
            }
        });
    }

    private boolean isOnItsWay() {
        return !opened && !finished.get();
    }

    private void leave(Moment now) {
        Receipt own = requireNonNull(receipt);
        if (own.isUnsent()) {
            core.scheduler()
                    .queues()
                    .wake(core.scheduler().clients().remove(claim.place().queue(), now));
        }
        own.leaves(now);
    }

    /** An attempt may end, or be answered, before the client has asked for its body. */
    private Receipt logged(Moment now) {
        Receipt own = requireNonNull(receipt);
        if (own.isUnsent()) {
            leave(now);
        }
        return own;
    }

    boolean probesLimit() {
        return probesLimit;
    }

    void opened(Answer answer) {
        learn(now -> {
            if (!finished.get()) {
                opened = true;
                answered(now);
                scope.learner().opened(logged(now), answer, now);
                succeeded(now);
            }
        });
    }

    /** The stream has ended before its answer did. */
    void cutOff() {
        cutOff = true;
    }

    private void answered(Moment now) {
        scope.health().answered(number, now);
        firstByteSeconds = now.since(grantedAt);
    }

    private void judge(@Nullable Answer answer, Moment now) {
        Health health = scope.health();
        if (answer == null) {
            health.abandoned(number, now);
            return;
        }
        if (!opened) {
            answered(now);
        }
        Diagnosis diagnosis = answer.diagnosis();
        Request.Role role = claim.place().target().role();
        boolean lost = cutOff || diagnosis.kind() == Diagnosis.Kind.UNKNOWN_OUTCOME;
        if (diagnosis.kind() == Diagnosis.Kind.SUCCESS && !lost) {
            health.succeeded(firstByteSeconds);
        } else if (!answer.isLimited()
                && (lost
                        || !role.own()
                        || diagnosis.kind().isOutage()
                        || answer.isSpent()
                        || Answer.rejectsKeyOrModel(diagnosis))) {
            // The caller's own provider is not to blame for a bad request, but another one may be unfit for it.
            health.failed(claim.request().call(), diagnosis, lost, now);
            if (health.failure() != null
                    && (!role.own() || claim.request().targets().size() > 1)) {
                core.scheduler().incidents().passedOver(scope.spec(), diagnosis, now);
            }
        }
    }

    /** False if it has been finished already. */
    boolean finish() {
        return finished.compareAndSet(false, true);
    }

    /** The slots are freed in the same step, or the next call could take them before the answer has been learned from. */
    void ended(@Nullable Answer answer, @Nullable Double backoffSeconds, Consumer<Moment> release) {
        learn(now -> {
            ended(answer, backoffSeconds, now);
            release.accept(now);
        });
    }

    private void ended(@Nullable Answer answer, @Nullable Double backoffSeconds, Moment now) {
        Receipt own = logged(now);
        judge(answer, now);
        if (answer != null) {
            double beyondEstimate =
                    scope.learner().charged(own, answer).tokens() - claim.cost().tokens();
            if (beyondEstimate != 0 && !claim.isObserved()) {
                scope.shared().forEach(budget -> budget.settle(beyondEstimate, now));
            }
            scope.note(new ScopeState.Recent(
                    now, claim.request().attempts() + 1, answer.diagnosis(), backoffSeconds, queueSeconds));
            if (answer.diagnosis().kind().isOutage()) {
                scope.progress(scope.progress()
                        .failed(claim.request().call(), answer.receivedAt().since(grantedAt), now));
            } else if (answer.isLimited() || answer.isSpent()) {
                scope.progress(scope.progress().refused(now));
            } else {
                succeeded(now);
            }
        }
        scope.learner().ended(own, answer, opened, scope.spec().identified(), now);
    }

    private void succeeded(Moment now) {
        scope.progress(scope.progress().succeeded(claim.request().call(), now));
        if (claim.place().target().afterFailure()) {
            scope.retries(scope.retries().afterSuccess(now));
        }
    }

    /** Runs a step that may change what is believed. */
    private void learn(Consumer<Moment> step) {
        core.change(now -> {
            int revisions = scope.budget().revisions();
            Budget.Pause pause = scope.budget().pause();
            Budget.Slots slots = scope.budget().learnedSlots();
            step.accept(now);
            if (claim.probe()
                    && scope.budget().hold(now) == null
                    && !scope.progress().isFailing()
                    && !scope.awaitsProbe()) {
                // An account's block, which only a stored state can hold, ends with a probe that has passed too.
                scope.shared().stream()
                        .filter(budget -> budget.hold(now) != null)
                        .forEach(budget -> budget.hold(null, now));
            }
            core.scheduler()
                    .incidents()
                    .held(
                            scope.spec().scope(),
                            pause.hold(),
                            scope.budget().pause().hold(),
                            now);
            core.scheduler().queues().wake(scope);
            boolean revised = revisions != scope.budget().revisions();
            if (revised) {
                core.afterwards(() -> observer.changed(scope.spec().scope()));
            }
            BudgetStore.Ledger ledger = scope.ledger();
            if (ledger != null
                    && (!finished.get()
                            || !pause.equals(scope.budget().pause())
                            || !slots.equals(scope.budget().learnedSlots())
                            || revised)) {
                core.afterwards(ledger::changed);
            }
            if (scope.startFit()) {
                core.ticker().schedule(FIT_SECONDS, this::fit);
            }
        });
    }

    /** The fit takes milliseconds, so it works on a copy of the log, outside the lock. */
    private void fit() {
        RefusalEstimator.Findings findings =
                core.read(scope.learner()::startFit).get();
        learn(now -> {
            scope.endFit();
            scope.learner().apply(findings, now);
        });
    }
}
