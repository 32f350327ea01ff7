package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.learning.Answer;
import dev.ratelimit.internal.usage.Amounts;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** An attempt in observe mode. It asks nobody, teaches what any other would, and notes whether its answer was foreseen. */
final class ObservedAttempt implements Permit {

    private final AdmissionLock core;

    /** Both are null if there was no room for its scope. */
    private final @Nullable Claim claim;

    private final @Nullable AttemptReport report;
    private final boolean foreseen;

    /** Under the lock. */
    ObservedAttempt(AdmissionLock core, ScopeObserver observer, @Nullable Claim claim, Moment now) {
        this.core = core;
        this.claim = claim;
        this.report = claim == null ? null : new AttemptReport(core, observer, claim);
        String limit = claim == null ? null : refusingLimit(claim.scope().budget(), claim.cost(), now);
        this.foreseen = limit != null;
        if (claim != null) {
            claim.scope().wouldWaitFor(limit);
            // Only what the provider would take is booked, or a long overload would leave a debt for the day that it is
            // enforced.
            Cost taken = foreseen ? Cost.NONE : claim.cost();
            claim.scope().budget().charge(known -> known.source() == KnownLimit.Source.HEADER, claim.cost(), now);
            claim.scope().budget().charge(known -> known.source() == KnownLimit.Source.LEARNED, taken, now);
            claim.scope().budget().takeSlot();
            requireNonNull(report).sent(now);
        }
    }

    /** In words, what is expected to refuse a call; null if nothing is. */
    private static @Nullable String refusingLimit(Budget budget, Cost cost, Moment now) {
        if (budget.hold(now) != null) {
            return "the provider to take calls again";
        }
        if (budget.running() >= budget.learnedSlots().cap()) {
            return "the limit of " + budget.learnedSlots().cap() + " calls at once";
        }
        return budget.limits().stream()
                .filter(known -> known.isProviders()
                        && cost.in(known.unit()) > 0
                        && known.limit()
                                .reaches(Math.min(known.limit().capacity(), cost.in(known.unit())), now)
                                .isAfter(now))
                .map(known -> "the limit of " + Math.round(known.perWindow()) + " " + KnownLimit.label(known.unit())
                        + " in " + Math.round(known.windowSeconds()) + " s")
                .findFirst()
                .orElse(null);
    }

    @Override
    public Cost cost() {
        return claim == null ? Cost.NONE : claim.cost();
    }

    @Override
    public boolean probesLimit() {
        return false;
    }

    @Override
    public boolean sheds() {
        return false;
    }

    @Override
    public Moment lastAccepted() {
        return Moment.LONG_AGO;
    }

    @Override
    public void opened(Answer answer) {
        if (report != null) {
            report.opened(answer);
        }
    }

    @Override
    public void waitsInClient() {
        if (report != null) {
            report.waitsInClient();
        }
    }

    @Override
    public void leaves(@Nullable Executor eventLoop) {
        if (report != null) {
            report.leaves(eventLoop);
        }
    }

    @Override
    public void cutOff() {
        if (report != null) {
            report.cutOff();
        }
    }

    @Override
    public void leaveConnection() {}

    @Override
    public void charge(Amounts used) {}

    @Override
    public void giveBack() {
        finish(null, null);
    }

    @Override
    public void finish(@Nullable Answer answer, @Nullable Double backoffSeconds) {
        if (claim == null || report == null || !report.finish()) {
            return;
        }
        report.ended(answer, null, now -> {
            if (answer != null && !answer.diagnosis().kind().isOutage()) {
                core.foresight()
                        .merge(
                                claim.scope().spec().scope().provider(),
                                ObservedRefusals.of(answer.isLimited() || answer.isSpent(), foreseen),
                                ObservedRefusals::plus);
            }
            core.scheduler().claims().release(claim, now);
        });
    }
}
