package dev.ratelimit.admission;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.Learner;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Pause;
import dev.ratelimit.budget.Receipt;
import dev.ratelimit.budget.Snapshot;
import dev.ratelimit.budget.Unit;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/** Follows one scope's running calls, and hands what their answers teach to its budgets and its breaker. */
final class Answers {

    private static final int RECENT_ATTEMPTS = 16;

    final Learner learner;
    final ArrayDeque<Recent> recent = new ArrayDeque<>(0);
    /** Whether the latest answer was a refusal or a failure: then sending more is no progress. */
    boolean failing;

    double progressAt;
    private final Lane lane;
    private @Nullable Permit newest;
    /** When the newest call that has ended unrefused was sent. */
    private double acceptedAt = Double.NEGATIVE_INFINITY;

    private long sends;
    private int running;

    record Recent(
            double at,
            int attempt,
            Diagnosis diagnosis,
            @Nullable Double backoff,
            double queueDelay) {}

    Answers(Lane lane, Budget budget, double now) {
        this.lane = lane;
        this.learner = new Learner(budget, now);
    }

    int running() {
        return running;
    }

    /** When the newest call was sent that has not been refused. */
    double spentAt() {
        return newest == null
                ? acceptedAt
                : Math.max(acceptedAt, newest.receipt().sentAt());
    }

    void sent(Permit permit, @Nullable Limit brake, double now) {
        learner.sent(permit.receipt(), running++, brake, now);
        permit.number = ++sends;
        permit.older = newest;
        if (newest != null) {
            newest.newer = permit;
        }
        newest = permit;
        progressAt = failing ? progressAt : now;
    }

    void opened(Permit permit, Snapshot snapshot) {
        if (!permit.finished) {
            learner.observe(permit.receipt(), snapshot);
            succeeded(permit, lane.admission.now);
            lane.ledger.publish();
            lane.admission.touch(lane);
        }
    }

    void finish(Permit permit, @Nullable Feedback feedback) {
        if (permit.finished) {
            return;
        }
        double now = lane.admission.now;
        if (feedback != null) {
            learn(permit, feedback, now);
            if (recent.size() == RECENT_ATTEMPTS) {
                recent.removeLast();
            }
            recent.addFirst(
                    new Recent(now, feedback.attempt(), feedback.diagnosis(), feedback.backoff(), permit.queueDelay));
        }
        if (permit.probesBreaker && !permit.judged) {
            lane.breaker.inconclusive(now);
            lane.breaker.waiting.forEach(lane.admission::touch);
        }
        running--;
        if (permit.older != null) {
            permit.older.newer = permit.newer;
        }
        if (permit.newer != null) {
            permit.newer.older = permit.older;
        } else {
            newest = permit.older;
        }
        permit.older = null;
        permit.newer = null;
        lane.release(permit);
    }

    private void learn(Permit permit, Feedback feedback, double now) {
        Diagnosis diagnosis = feedback.diagnosis();
        Diagnosis.Kind kind = diagnosis.kind();
        Receipt receipt = permit.receipt();
        boolean turnedAway = kind.isRate()
                || kind == Diagnosis.Kind.CONCURRENCY
                || kind == Diagnosis.Kind.LONG_QUOTA
                || kind == Diagnosis.Kind.BILLING;
        if (turnedAway) {
            learner.refused(receipt);
        } else {
            acceptedAt = Math.max(acceptedAt, receipt.sentAt());
        }
        learner.observe(receipt, feedback.snapshot());
        if (feedback.usage() != null) {
            double difference = learner.used(receipt, permit.ticket.waiter.demand, feedback.usage());
            lane.budgets.forEach(budget -> budget.settle(difference));
        }
        failing = turnedAway || kind.isOutage();
        progressAt = failing ? progressAt : now;
        Double hint = diagnosis.hint() == null ? null : Ticker.seconds(diagnosis.hint());
        boolean blocks = lane.spec.identified() && diagnosis.reach() != Diagnosis.Reach.CALL;
        if (kind == Diagnosis.Kind.SUCCESS) {
            succeeded(permit, now);
            if (lane.room.cause() == WaitCause.CONCURRENCY && lane.room.size() > 0) {
                learner.saturated(now);
            }
        } else if (kind == Diagnosis.Kind.CONCURRENCY) {
            learner.tooConcurrent(runningBefore(permit), now);
        } else if (kind.isRate() || feedback.refillsSoon()) {
            rateLimited(permit, feedback, hint, now);
        } else if (kind == Diagnosis.Kind.BILLING && blocks) {
            lane.budgets.get(1).pause().start(Pause.Why.BILLING, null, now);
            lane.admission.touchAccount(lane);
        } else if (kind == Diagnosis.Kind.LONG_QUOTA && blocks) {
            // A short hint on a spent quota is not when it comes back.
            lane.budgets.get(0).pause().start(Pause.Why.QUOTA, hint != null && hint > 60 ? hint : null, now);

        } else if (kind.isOutage()) {
            judge(permit, false, now);
            if (hint != null) {
                learner.hinted(hint, now);
            }
        } else if (!turnedAway) {
            judge(permit, true, now);
        }
    }

    private void rateLimited(Permit permit, Feedback feedback, @Nullable Double hint, double now) {
        Diagnosis.Kind kind = feedback.diagnosis().kind();
        boolean unexplained = kind == Diagnosis.Kind.RATE && hint == null;
        Waiter waiter = permit.ticket.waiter;
        waiter.rateRefusals++;
        waiter.refusedBeside = unexplained ? runningBefore(permit) : 0;
        if (unexplained && learner.looksConcurrent(permit.receipt(), waiter.refusedBeside, now)) {
            learner.tooConcurrent(waiter.refusedBeside, now);
        } else {
            Unit unit = kind == Diagnosis.Kind.TOKEN_RATE ? Unit.TOKENS : Unit.REQUESTS;
            learner.rateLimited(permit.receipt(), unit, hint, feedback.snapshot(), now);
        }
    }

    private void succeeded(Permit permit, double now) {
        if (permit.judged) {
            return;
        }
        learner.succeeded(permit.receipt());
        failing = false;
        progressAt = now;
        if (permit.claim.probe()) {
            lane.budgets.forEach(budget -> Learner.relieve(budget, permit.receipt(), now));
            learner.probeSucceeded(permit.receipt(), now);
        }
        if (permit.ticket.afterFailure) {
            lane.room.retrySucceeded(now);
        }
        judge(permit, true, now);
    }

    private void judge(Permit permit, boolean healthy, double now) {
        permit.judged = true;
        if (lane.breaker.record(healthy, permit.probesBreaker, now)) {
            learner.restart(now);
            for (Lane waiting : lane.breaker.waiting) {
                waiting.answers.learner.restart(now);
                lane.admission.touch(waiting);
            }
        }
    }

    /** The answers of calls that ran when this one was refused arrive after the refusal, so those still run here. */
    private int runningBefore(Permit permit) {
        int count = lane.ledger.runningElsewhere();
        for (Permit other = permit.older; other != null; other = other.older) {
            count++;
        }
        return count;
    }

    /** Takes back the slots of responses that nobody has read for this many sweeps. */
    void reclaim(int sweeps) {
        for (Permit permit = newest; permit != null; ) {
            Permit older = permit.older;
            permit.idleSweeps = permit.isUnread() ? permit.idleSweeps + 1 : 0;
            if (permit.idleSweeps >= sweeps) {
                finish(permit, null);
            }
            permit = older;
        }
    }
}
