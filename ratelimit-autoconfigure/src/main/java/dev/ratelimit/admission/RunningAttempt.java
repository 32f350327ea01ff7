package dev.ratelimit.admission;

import dev.ratelimit.AttemptFailure;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.BudgetStore;
import dev.ratelimit.budget.Cost;
import dev.ratelimit.budget.KnownLimit;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.learning.Answer;
import dev.ratelimit.learning.Learner;
import dev.ratelimit.resilience.Permits;
import dev.ratelimit.resilience.Registries;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One claim's way from its permits, past the store, to the end of its attempt and what that teaches. */
final class RunningAttempt implements Permit, BudgetStore.Booking {

    /** A breaker's probe counts as passed once it has run this many times as long as a failure takes, and a second more. */
    private static final double PROBE_FAILURE_TIMES = 2;

    private final Core core;
    private final Registries registries;

    private final Claim claim;
    private final ScopeState scope;
    private final Permits permits;
    private final Lesson lesson;

    private boolean connected = true;

    private RunningAttempt(Core core, Registries registries, ScopeObserver observer, Claim claim, Permits permits) {
        this.lesson = new Lesson(core, observer, claim);
        this.core = core;
        this.registries = registries;

        this.claim = claim;
        this.scope = claim.scope();
        this.permits = permits;
    }

    /** Outside the lock, since the registries' entries may be the application's. */
    static void start(Core core, Registries registries, ScopeObserver observer, Claim claim) {
        Permits permits = registries.take(claim.scope().spec().baseUrl(), claim.steps(), claim.cost(), claim.test());
        RunningAttempt attempt = new RunningAttempt(core, registries, observer, claim, permits);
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

        scope.retries(
                claim.place().target().afterFailure()
                        ? scope.retries().afterRetry(now)
                        : request.attempts() == 0 ? scope.retries().afterFirstAttempt(now) : scope.retries());
        lesson.sent(now);
        if (permits.isProbe()) {
            core.ticker().schedule(1 + PROBE_FAILURE_TIMES * scope.progress().failureSeconds(), permits::healthy);
        }
    }

    @Override
    public void opened(Answer answer) {
        permits.healthy();
        lesson.opened(answer);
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
    public void giveBack() {
        core.change(now -> scope.shared().forEach(budget -> {
            budget.charge(
                    known -> known.source() == KnownLimit.Source.CONFIGURED,
                    claim.cost().times(-1),
                    now);
            budget.owe(claim.cost().times(-1));
        }));
        finish(null, null);
    }

    @Override
    public void finish(@Nullable Answer answer, @Nullable Double backoffSeconds) {
        Progress before = lesson.finish();
        if (before == null) {
            return;
        }
        judge(answer, before);
        // First the lesson and then the slot, or the next call could take the slot in ignorance.
        lesson.ended(answer, backoffSeconds);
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
