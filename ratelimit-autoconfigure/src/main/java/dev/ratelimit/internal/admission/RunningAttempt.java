package dev.ratelimit.internal.admission;

import dev.ratelimit.AttemptFailure;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.learning.Answer;
import dev.ratelimit.internal.resilience.Permits;
import dev.ratelimit.internal.resilience.Registries;
import dev.ratelimit.internal.usage.Amounts;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** One claim's way past the application's Resilience4j entries and the store, to the end of its attempt. */
final class RunningAttempt implements Permit {

    /** A breaker's probe counts as passed once it has run this many times as long as a failure takes, and a second more. */
    private static final double PROBE_FAILURE_TIMES = 2;

    private final AdmissionLock core;
    private final Registries registries;
    private final Claim claim;
    private final ScopeState scope;
    private final Permits permits;
    private final AttemptReport report;
    private final StoreBookings bookings;
    private final @Nullable SharedUsage usage;
    private boolean connected = true;

    private RunningAttempt(
            AdmissionLock core,
            Registries registries,
            ScopeObserver observer,
            @Nullable SharedUsage usage,
            Claim claim,
            Permits permits) {
        this.report = new AttemptReport(core, observer, claim);
        this.bookings = new StoreBookings(usage, claim);
        this.usage = usage;
        this.core = core;
        this.registries = registries;
        this.claim = claim;
        this.scope = claim.scope();
        this.permits = permits;
    }

    /** Outside the lock, since the registries' entries may be the application's. */
    static void start(
            AdmissionLock core,
            Registries registries,
            ScopeObserver observer,
            @Nullable SharedUsage usage,
            Claim claim) {
        Permits permits = registries.take(
                claim.scope().spec().baseUrl(),
                claim.steps(),
                claim.cost(),
                claim.place().target().onOutage() == Request.OnOutage.GO
                        || claim.scope().releases(claim.place().target()));
        RunningAttempt attempt = new RunningAttempt(core, registries, observer, usage, claim, permits);
        if (permits.denied()) {
            attempt.putBack(permits.cause(), permits.seconds());
        } else if (permits.seconds() > 0) {
            core.ticker().schedule(permits.seconds(), attempt::book);
        } else {
            attempt.book();
        }
    }

    private void book() {
        bookings.book(this::granted, (cause, retrySeconds) -> {
            permits.giveBack();
            putBack(cause, retrySeconds);
        });
    }

    private void granted() {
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
            bookings.release(true);
            putBack(null, 0);
        }
    }

    private void putBack(@Nullable WaitCause cause, double retrySeconds) {
        core.change(now -> {
            scope.inOutage(scope.isInOutage() || cause == WaitCause.OPEN_BREAKER);
            core.scheduler()
                    .putBack(
                            claim,
                            cause == null ? null : Wait.withNoKnownEnd(cause).lookingAgainAt(now.plus(retrySeconds)),
                            now);
        });
    }

    private void sent(Moment now) {
        Request.Target target = claim.place().target();
        // An outage lasts until a call gets past a closed breaker.
        if (scope.isInOutage() && !permits.isProbe() && target.onOutage() != Request.OnOutage.GO) {
            scope.inOutage(false);
            scope.learner().restartRamp(now);
        }
        scope.retries(
                target.afterFailure()
                        ? scope.retries().afterRetry(now)
                        : claim.request().attempts() == 0 ? scope.retries().afterFirstAttempt(now) : scope.retries());
        report.sent(now);
        if (permits.isProbe()) {
            core.ticker().schedule(1 + PROBE_FAILURE_TIMES * scope.progress().failureSeconds(), permits::healthy);
        }
    }

    @Override
    public void opened(Answer answer) {
        permits.healthy();
        report.opened(answer);
    }

    @Override
    public void waitsInClient() {
        report.waitsInClient();
    }

    @Override
    public void leaves(@Nullable Executor eventLoop) {
        report.leaves(eventLoop);
    }

    @Override
    public void cutOff() {
        report.cutOff();
    }

    @Override
    public void leaveConnection() {
        core.change(now -> disconnect());
    }

    private void disconnect() {
        if (connected) {
            connected = false;
            core.scheduler().claims().leaveConnection(claim);
        }
    }

    @Override
    public void giveBack() {
        core.change(now -> scope.shared().forEach(budget -> budget.refund(claim.cost(), now)));
        finish(null, null);
    }

    @Override
    public void charge(Amounts used) {
        for (TenantAccount account : claim.accounts()) {
            core.change(now -> account.charge(used, claim.at(), usage != null, now));
            if (usage != null) {
                usage.charged(account, used);
            }
        }
    }

    @Override
    public void finish(@Nullable Answer answer, @Nullable Double backoffSeconds) {
        if (!report.finish()) {
            return;
        }
        judge(answer);
        permits.release();
        report.ended(answer, backoffSeconds, now -> {
            disconnect();
            core.scheduler().claims().release(claim, now);
        });
        bookings.release(answer != null && (answer.isLimited() || answer.isSpent()));
    }

    /** Only a failure to connect speaks for the host. A bad input counts once, and a probe that went too far not at all. */
    private void judge(@Nullable Answer answer) {
        if (answer == null) {
            return;
        }
        Diagnosis diagnosis = answer.diagnosis();
        if (!diagnosis.kind().isOutage() || diagnosis.reach() == Diagnosis.Reach.CALL) {
            permits.healthy();
        } else if (permits.isProbe()
                || !(core.read(_ -> scope.progress())
                                .blamesInput(
                                        claim.request(), claim.place().target().afterFailure())
                        || (probesLimit() && answer.mayBeLimited()))) {
            String subject = diagnosis.kind() == Diagnosis.Kind.UNREACHABLE
                    ? scope.spec().baseUrl()
                    : scope.budget().name();
            permits.failed(() -> registries.breaker(Registries.PREFIX + subject), new AttemptFailure(diagnosis));
        }
    }

    @Override
    public Cost cost() {
        return claim.cost();
    }

    @Override
    public boolean probesLimit() {
        return report.probesLimit();
    }

    @Override
    public boolean sheds() {
        return core.read(now -> scope.learner().sheds() && scope.budget().hold(now) == null);
    }

    @Override
    public Moment lastAccepted() {
        return core.read(now -> scope.learner().lastAccepted());
    }
}
