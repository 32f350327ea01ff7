package dev.ratelimit.internal.admission;

import dev.ratelimit.Scope;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.usage.UsageStore;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Admission's one lock, its one timer, and the state that they guard.
 *
 * <p>One lock guards all scopes, because a call takes from its model, account, provider and host together, and may
 * stand in several queues. A step under it only changes state. What others must hear runs after the lock is free, and
 * queues that the step has made due are served on a thread that is no caller's.
 */
final class AdmissionLock {

    private static final Logger LOG = LoggerFactory.getLogger(AdmissionLock.class);

    /** Calls that are let go in one run, so that their sending need not wait for the whole queue. */
    private static final int CALLS_PER_RUN = 16;

    private final Ticker ticker;
    private final Scopes scopes;
    private final TenantLedger tenants;
    private final Scheduler scheduler;

    private final Map<String, ObservedRefusals> foresight = new TreeMap<>();
    private final Consumer<Claim> takePermits;
    private List<Runnable> afterwards = new ArrayList<>();
    private Moment now = Moment.LONG_AGO;
    private Moment timerAt = Moment.NEVER;
    private Runnable cancelTimer = () -> {};
    private boolean serving;

    AdmissionLock(
            AdmissionSettings settings,
            Ticker ticker,
            BiFunction<Scope, List<String>, BudgetStore.@Nullable Ledger> ledgers,
            @Nullable UsageStore usage,
            BiConsumer<ScopeState, List<String>> closed,
            Consumer<Claim> takePermits) {
        this.ticker = ticker;
        this.takePermits = takePermits;
        this.scopes = new Scopes(
                settings, ticker.clock(), ledgers, (scope, unused) -> afterwards(() -> closed.accept(scope, unused)));
        this.tenants = new TenantLedger(settings, ticker.clock(), usage);
        this.scheduler = new Scheduler(settings, scopes, tenants, ticker.clock(), this::afterwards, takePermits);
    }

    /** Runs a step that makes no queue due and tells nobody anything. */
    synchronized <T extends @Nullable Object> T read(Function<Moment, T> step) {
        now = now.orLater(ticker.moment());
        return step.apply(now);
    }

    void change(Consumer<Moment> step) {
        update(time -> {
            step.accept(time);
            return true;
        });
    }

    <T extends @Nullable Object> T update(Function<Moment, T> step) {
        T result;
        List<Runnable> due = List.of();
        synchronized (this) {
            result = read(step);
            if (scheduler.queues().hasDue() && !serving) {
                serving = true;
                afterwards(() -> ticker.dispatch(this::serve));
            }
            arm(scheduler.nextTick());
            if (!afterwards.isEmpty()) {
                due = afterwards;
                afterwards = new ArrayList<>(2);
            }
        }
        due.forEach(AdmissionLock::run);
        return result;
    }

    /** A meter or a log appender that throws must not keep the others from hearing their news. */
    private static void run(Runnable task) {
        try {
            task.run();
        } catch (RuntimeException | Error failure) {
            LOG.error("Passing on a decision failed", failure);
        }
    }

    /** From within {@link #update}. */
    void afterwards(Runnable task) {
        afterwards.add(task);
    }

    private void serve() {
        try {
            for (int i = 0; i < CALLS_PER_RUN; i++) {
                Claim claim = update(scheduler::next);
                if (claim == null) {
                    break;
                }
                takePermits.accept(claim);
            }
        } finally {
            change(time -> serving = false);
        }
    }

    /** A timer that is too early is left alone: firing for nothing costs less than moving it for every call. */
    private void arm(Moment at) {
        if (timerAt.isAfter(at)) {
            cancelTimer.run();
            timerAt = at;
            cancelTimer = ticker.schedule(
                    Math.max(Limit.ROUNDING, at.since(now)),
                    () -> change(time -> {
                        timerAt = timerAt.equals(at) ? Moment.NEVER : timerAt;
                        scheduler.tick(time);
                    }));
        }
    }

    Ticker ticker() {
        return ticker;
    }

    /** This and the following may be used only within a step. */
    Scopes scopes() {
        return scopes;
    }

    TenantLedger tenants() {
        return tenants;
    }

    /** By provider, so it is bounded by the configuration. */
    Map<String, ObservedRefusals> foresight() {
        return foresight;
    }

    Scheduler scheduler() {
        return scheduler;
    }
}
