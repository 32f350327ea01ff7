package dev.ratelimit.internal.admission;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.learning.Learner;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Collections;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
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
    private final Map<QueueKey, WaitingLine> lines = new LinkedHashMap<>(2);

    /** The queues of single tenants. There may be thousands, and most wait for their caps and not for the scope. */
    private final Map<QueueKey, WaitingLine> cappedLines = new LinkedHashMap<>(0);

    private final Set<WaitingLine> pastTheirCaps = new LinkedHashSet<>(0);
    private final Deque<Recent> recent = new ArrayDeque<>(0);
    private Health health = new Health();
    private RetryBudget retries;
    private Progress progress;
    private boolean inOutage;
    private Cost asked = Cost.only(Unit.REQUESTS, 1);
    private int users;
    private int asleep;
    private int claimedProbes;
    private boolean fitting;
    private volatile boolean released;
    private @Nullable String wouldWaitFor;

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

    Health health() {
        return health;
    }

    void forgetHealth() {
        health = new Health();
    }

    BudgetStore.@Nullable Ledger ledger() {
        return ledger;
    }

    @Nullable
    WaitingLine line(QueueKey key) {
        return (key.cappedTenant() == null ? lines : cappedLines).get(key);
    }

    /** The queues that tenants share. */
    Collection<WaitingLine> lines() {
        return Collections.unmodifiableCollection(lines.values());
    }

    Collection<WaitingLine> linesPastTheirCaps() {
        return Collections.unmodifiableCollection(pastTheirCaps);
    }

    Stream<WaitingLine> allLines() {
        return Stream.concat(lines.values().stream(), cappedLines.values().stream());
    }

    boolean hasFirstAttempts() {
        return lines.keySet().stream().anyMatch(key -> key.stage() == QueueKey.Stage.FIRST);
    }

    void add(WaitingLine line) {
        (line.key().cappedTenant() == null ? lines : cappedLines).put(line.key(), line);
    }

    void waitsFor(WaitingLine line, WaitCause cause) {
        if (line.key().cappedTenant() != null && cause != WaitCause.TENANT_LIMIT) {
            pastTheirCaps.add(line);
        } else {
            pastTheirCaps.remove(line);
        }
    }

    void remove(WaitingLine line) {
        (line.key().cappedTenant() == null ? lines : cappedLines).remove(line.key());
        pastTheirCaps.remove(line);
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

    /** Whether a probe is on its way that must be decided before anything else goes. */
    boolean awaitsProbe() {
        return claimedProbes > 0 || learner.awaitsProbe();
    }

    void claimedProbes(int change) {
        claimedProbes += change;
    }

    /** Whether a breaker has turned a call back, and none has got past it since. */
    boolean isInOutage() {
        return inOutage;
    }

    void inOutage(boolean value) {
        inOutage = value;
    }

    /** Whether an operator has gone back to observing it, so that the calls which still wait are let go. */
    boolean isReleased() {
        return released;
    }

    /** A call that only falls back here is another provider's, which may still be enforced. */
    boolean releases(Request.Target target) {
        return released && !target.role().isAlternative();
    }

    void released(boolean value) {
        released = value;
    }

    @Nullable
    String wouldWaitFor() {
        return wouldWaitFor;
    }

    void wouldWaitFor(@Nullable String limit) {
        wouldWaitFor = limit;
    }

    void asked(Cost cost) {
        asked = cost;
    }

    /** What keeps its calls from going for longer than people would wait, other than an outage or an operator. */
    @Nullable
    Wait blockedBy(Moment now) {
        for (Budget budget : shared) {
            Hold hold = budget.hold(now);
            if (hold != null && (hold.isBlock() || hold.until().since(hold.since()) > Hold.LONG_SECONDS)) {

                return Wait.forHold(hold);
            }
        }
        return spentLimit(now);
    }

    /** The wait for a limit over more than a minute that will have no room for its latest call for minutes. */
    @Nullable
    Wait spentLimit(Moment now) {
        Wait longest = null;
        for (Budget budget : shared) {
            for (KnownLimit known : budget.limits()) {
                Moment at = known.limit().reaches(Math.min(known.limit().capacity(), asked.in(known.unit())), now);
                if (known.firm() && known.isLong() && asked.in(known.unit()) > 0 && at.since(now) > Hold.LONG_SECONDS) {
                    longest = Wait.forLimit(known, at).and(longest);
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
