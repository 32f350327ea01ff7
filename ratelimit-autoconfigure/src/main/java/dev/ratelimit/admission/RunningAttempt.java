package dev.ratelimit.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.AttemptFailure;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.BudgetStore;
import dev.ratelimit.budget.Cost;
import dev.ratelimit.budget.KnownLimit;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.learning.Answer;
import dev.ratelimit.learning.Learner;
import dev.ratelimit.learning.RefusalEstimator;
import dev.ratelimit.resilience.Permits;
import dev.ratelimit.resilience.Registries;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One claim's way from its permits, past the store, to the end of its attempt and what that teaches. */
final class RunningAttempt implements Permit, BudgetStore.Booking {

    /** Refusals come in bursts, so a fit waits for the rest of one. */
    private static final double FIT_SECONDS = 0.05;

    /** A breaker's probe counts as passed once it has run this many times as long as a failure takes, and a second more. */
    private static final double PROBE_FAILURE_TIMES = 2;

    private final Core core;
    private final Registries registries;
    private final ScopeObserver observer;
    private final Claim claim;
    private final ScopeState scope;
    private final Permits permits;
    private Learner.@Nullable Receipt receipt;
    private double queueSeconds;
    private boolean opened;
    private boolean connected = true;
    private boolean finished;

    private RunningAttempt(Core core, Registries registries, ScopeObserver observer, Claim claim) {
        this.core = core;
        this.registries = registries;
        this.observer = observer;
        this.claim = claim;
        this.scope = claim.scope();
        this.permits = registries.take(scope.spec().baseUrl(), claim.steps(), claim.cost(), claim.test());
    }

    /** Outside the lock, since the registries' entries may be the application's. */
    static void start(Core core, Registries registries, ScopeObserver observer, Claim claim) {
        RunningAttempt attempt = new RunningAttempt(core, registries, observer, claim);
        Permits permits = attempt.permits;
        if (permits.denied()) {
            attempt.putBack(permits.cause(), permits.seconds());
        } else if (permits.seconds() > 0) {
            core.ticker().schedule(permits.seconds(), attempt::book);
        } else {
            attempt.book();
        }
    }

    private void book() {
        BudgetStore.Ledger ledger = scope.ledger();
        if (ledger == null) {
            granted();
        } else {
            ledger.book(this);
        }
    }

    @Override
    public void granted() {
        boolean wanted = core.update(now -> {
            WaitCause waitedFor =
                    permits.cause() != null ? permits.cause() : scope.ledger() != null ? WaitCause.STORE : null;
            if (!core.scheduler().grant(claim, waitedFor, this, now)) {
                return false;
            }
            sent(now);
            return true;
        });
        if (!wanted) {
            permits.giveBack();
            tellStore(ledger -> ledger.release(this, true));
            putBack(null, 0);
        }
    }

    @Override
    public void denied(WaitCause cause, double retrySeconds) {
        permits.giveBack();
        putBack(cause, retrySeconds);
    }

    private void putBack(@Nullable WaitCause cause, double retrySeconds) {
        core.change(now -> core.scheduler()
                .putBack(
                        claim,
                        cause == null
                                ? null
                                : new Readiness.Wait(cause, now.plus(retrySeconds), TimeSource.UNKNOWN, null),
                        now));
    }

    private void sent(Moment now) {
        Request request = claim.request();
        Learner learner = scope.learner();
        if (scope.isInOutage() && !permits.isProbe()) {
            learner.restartRamp(now);
        }
        // An outage lasts until its probe has passed.
        scope.denied(permits.isProbe() ? scope.denied() : null);
        if (request.attempts() > Inspector.CAREFUL_ATTEMPTS
                && !claim.place().target().afterFailure()
                && !permits.isProbe()
                && !scope.lines().isEmpty()) {
            // A call that is nearly out of attempts must not be overtaken on its way by others that take its room.
            scope.denied(Readiness.Wait.of(WaitCause.LOCAL_BACKOFF, now.plus(Math.min(1, learner.settleSeconds()))));
        }
        queueSeconds = now.since(
                claim.place().waiter().since().orLater(claim.place().target().notBefore()));
        scope.progress(scope.progress().sent(now));
        scope.retries(
                claim.place().target().afterFailure()
                        ? scope.retries().afterRetry(now)
                        : request.attempts() == 0 ? scope.retries().afterFirstAttempt(now) : scope.retries());
        Learner.Receipt own = learner.sent(
                request.call(),
                request.terms().demand(),
                claim.cost(),
                claim.isChat(),
                claim.test(),
                claim.paced(),
                now);
        receipt = own;
        if (claim.test()) {
            core.queues().wake(scope);
            core.ticker()
                    .schedule(
                            learner.settleSeconds(),
                            () -> learn(time -> {
                                if (!finished) {
                                    learner.accepted(own, time);
                                }
                            }));
        }
        if (permits.isProbe()) {
            core.ticker().schedule(1 + PROBE_FAILURE_TIMES * scope.progress().failureSeconds(), permits::healthy);
        }
    }

    @Override
    public void opened(Answer answer) {
        permits.healthy();
        learn(now -> {
            if (!finished) {
                opened = true;
                scope.learner().opened(requireNonNull(receipt), answer, now);
                succeeded(now);
            }
        });
    }

    @Override
    public void leaveConnection() {
        core.change(now -> disconnect());
    }

    private void disconnect() {
        if (connected) {
            connected = false;
            core.scheduler().leaveConnection(claim);
        }
    }

    @Override
    public void finish(@Nullable Answer answer, @Nullable Double backoffSeconds) {
        Progress before = core.read(now -> {
            Progress progress = finished ? null : scope.progress();
            finished = true;
            return progress;
        });
        if (before == null) {
            return;
        }
        judge(answer, before);
        // First the lesson and then the slot, or the next call could take the slot in ignorance.
        learn(now -> ended(answer, backoffSeconds, now));
        permits.release();
        core.change(now -> {
            disconnect();
            core.scheduler().release(claim, now);
        });
        tellStore(ledger -> ledger.release(this, answer != null && (answer.isLimited() || answer.isSpent())));
    }

    /** Only a failure to connect speaks for the host, and the failures of one call in a row count once. */
    private void judge(@Nullable Answer answer, Progress before) {
        if (answer == null) {
            return;
        }
        Diagnosis diagnosis = answer.diagnosis();
        if (!diagnosis.kind().isOutage()) {
            permits.healthy();
        } else if (permits.isProbe() || before.failedCall() != claim.request().call()) {
            String subject = diagnosis.kind() == Diagnosis.Kind.UNREACHABLE
                    ? scope.spec().baseUrl()
                    : scope.budget().name();
            permits.failed(() -> registries.breaker(Registries.PREFIX + subject), new AttemptFailure(diagnosis));
        }
    }

    private void ended(@Nullable Answer answer, @Nullable Double backoffSeconds, Moment now) {
        Learner.Receipt own = requireNonNull(receipt);
        if (answer != null) {
            double beyondEstimate =
                    scope.learner().charged(own, answer).tokens() - claim.cost().tokens();
            if (beyondEstimate != 0) {
                scope.shared().forEach(budget -> budget.settle(beyondEstimate, now));
            }
            scope.note(new ScopeState.Recent(
                    now, claim.request().attempts() + 1, answer.diagnosis(), backoffSeconds, queueSeconds));
            if (answer.diagnosis().kind().isOutage()) {
                scope.progress(scope.progress()
                        .failed(
                                claim.request().call(),
                                answer.receivedAt().since(own.sent().at()),
                                now));
            } else if (answer.isLimited() || answer.isSpent()) {
                scope.progress(scope.progress().refused(now));
            } else {
                succeeded(now);
            }
        }
        scope.learner().ended(own, answer, opened, scope.spec().identified(), now);
    }

    private void succeeded(Moment now) {
        scope.progress(scope.progress().succeeded(now));
        if (claim.place().target().afterFailure()) {
            scope.retries(scope.retries().afterSuccess(now));
        }
    }

    /** Runs a step that may change what is believed, and passes that on to the queues, the meters and the store. */
    private void learn(Consumer<Moment> step) {
        core.change(now -> {
            List<KnownLimit> before = List.copyOf(scope.budget().limits());
            Budget.Pause pause = scope.budget().pause();
            Budget.Slots slots = scope.budget().learnedSlots();
            step.accept(now);
            if (claim.test()
                    && scope.budget().hold(now) == null
                    && !scope.progress().isFailing()
                    && !scope.awaitsTest()) {
                // An account's block, which only a stored state can hold, ends with a test that has passed too.
                scope.shared().stream()
                        .filter(budget -> budget.hold(now) != null)
                        .forEach(budget -> budget.pause(null, now));
            }
            core.queues().wake(scope);
            List<KnownLimit> after = scope.budget().limits();
            if (before.size() != after.size()
                    || IntStream.range(0, after.size())
                            .anyMatch(i ->
                                    !before.get(i).key().equals(after.get(i).key()))) {
                core.afterwards(() -> observer.changed(scope.spec().scope()));
            }
            if (scope.ledger() != null
                    && (!finished
                            || !pause.equals(scope.budget().pause())
                            || !slots.equals(scope.budget().learnedSlots())
                            || before.size() != after.size())) {
                core.afterwards(() -> tellStore(BudgetStore.Ledger::changed));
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

    private void tellStore(Consumer<BudgetStore.Ledger> news) {
        BudgetStore.Ledger ledger = scope.ledger();
        if (ledger != null) {
            news.accept(ledger);
        }
    }

    @Override
    public Cost cost() {
        return claim.cost();
    }

    @Override
    public boolean urgent() {
        return claim.isChat();
    }

    @Override
    public boolean test() {
        return claim.test();
    }

    @Override
    public Moment lastAccepted() {
        return core.read(now -> scope.learner().lastAccepted());
    }
}
