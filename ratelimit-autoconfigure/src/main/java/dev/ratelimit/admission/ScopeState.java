package dev.ratelimit.admission;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.BudgetStore;
import dev.ratelimit.budget.Cost;
import dev.ratelimit.budget.Hold;
import dev.ratelimit.budget.KnownLimit;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.learning.Learner;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** All that admission keeps for one scope. */
final class ScopeState {

    private static final int RECENT_ATTEMPTS = 16;

    /** An attempt as an operator sees it. */
    record Recent(
            Moment at,
            int attempt,
            Diagnosis diagnosis,
            @Nullable Double backoffSeconds,
            double queueSeconds) {}

    private final ScopeSpec spec;
    private final List<Tier> path;
    private final List<Budget> shared;
    private final Learner learner;
    private final BudgetStore.@Nullable Ledger ledger;
    private final Map<QueueKey, WaitingLine> lines = new HashMap<>(2);
    private final Deque<Recent> recent = new ArrayDeque<>(0);
    private RetryBudget retries;
    private Progress progress;
    private Readiness.@Nullable Wait denied;
    private Cost asked = Cost.only(Unit.REQUESTS, 1);
    private int users;
    private int asleep;
    private int claimedTests;
    private boolean fitting;

    /** {@code shared} are the budgets on the path that a store keeps: all but the host's. */
    ScopeState(
            ScopeSpec spec,
            List<Tier> path,
            List<Budget> shared,
            Learner learner,
            BudgetStore.@Nullable Ledger ledger,
            Moment now) {
        this.spec = spec;
        this.path = path;
        this.shared = shared;
        this.learner = learner;
        this.ledger = ledger;
        this.retries = RetryBudget.full(now);
        this.progress = Progress.from(now);
    }

    ScopeSpec spec() {
        return spec;
    }

    /** The model's tier, then the account's, the provider's and the host's where they have limits. */
    List<Tier> path() {
        return path;
    }

    List<Budget> shared() {
        return shared;
    }

    Budget budget() {
        return path.get(0).budget();
    }

    Learner learner() {
        return learner;
    }

    BudgetStore.@Nullable Ledger ledger() {
        return ledger;
    }

    @Nullable
    WaitingLine line(QueueKey key) {
        return lines.get(key);
    }

    Collection<WaitingLine> lines() {
        return Collections.unmodifiableCollection(lines.values());
    }

    void add(WaitingLine line) {
        lines.put(line.key(), line);
    }

    void remove(WaitingLine line) {
        lines.remove(line.key());
    }

    /** Counts a call that waits or runs here in or out, and returns how many there are. */
    int use(int change) {
        users += change;
        return users;
    }

    int asleep() {
        return asleep;
    }

    void asleep(int change) {
        asleep += change;
    }

    /** Whether a test is on its way that must be decided before anything else goes. */
    boolean awaitsTest() {
        return claimedTests > 0 || learner.awaitsTest();
    }

    void claimedTests(int change) {
        claimedTests += change;
    }

    /** The latest refusal by a breaker, a registry's entry or the store, until a call gets past them. */
    Readiness.@Nullable Wait denied() {
        return denied;
    }

    void denied(Readiness.@Nullable Wait wait) {
        denied = wait;
    }

    boolean isInOutage() {
        return denied != null && denied.cause() == WaitCause.OPEN_BREAKER;
    }

    /** What its latest call was expected to cost. */
    Cost asked() {
        return asked;
    }

    void asked(Cost cost) {
        asked = cost;
    }

    /** What keeps its calls from going for longer than people would wait, other than an outage or an operator. */
    Readiness.@Nullable Wait blockedBy(Moment now) {
        for (Budget budget : shared) {
            Hold hold = budget.hold(now);
            if (hold != null
                    && hold.why() != Hold.Why.OPERATOR
                    && (hold.isBlock() || hold.until().since(hold.since()) > Hold.LONG_SECONDS)) {
                return Readiness.Wait.of(hold, hold.until());
            }
        }
        return spentFor(asked, Hold.LONG_SECONDS, now);
    }

    /** The wait for a limit over more than a minute that has no room for this cost within so many seconds. */
    Readiness.@Nullable Wait spentFor(Cost cost, double seconds, Moment now) {
        Readiness.Wait longest = null;
        for (Budget budget : shared) {
            for (KnownLimit known : budget.limits()) {
                Moment at = known.limit().reaches(Math.min(known.limit().capacity(), cost.in(known.unit())), now);
                if (known.firm()
                        && known.windowSeconds() > KnownLimit.LONGEST_PACED_SECONDS
                        && cost.in(known.unit()) > 0
                        && at.since(now) > seconds) {
                    longest = Readiness.Wait.of(known, at, null).orLonger(longest);
                }
            }
        }
        return longest;
    }

    RetryBudget retries() {
        return retries;
    }

    void retries(RetryBudget changed) {
        retries = changed;
    }

    Progress progress() {
        return progress;
    }

    void progress(Progress changed) {
        progress = changed;
    }

    /** True if the caller is to start a fit of the learner's log; only one runs at a time. */
    boolean startFit() {
        boolean starts = !fitting && learner.wantsFit();
        fitting |= starts;
        return starts;
    }

    void endFit() {
        fitting = false;
    }

    void note(Recent attempt) {
        if (recent.size() == RECENT_ATTEMPTS) {
            recent.removeLast();
        }
        recent.addFirst(attempt);
    }

    List<Recent> recent() {
        return List.copyOf(recent);
    }
}
