package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import dev.ratelimit.Allowance;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Refusal;
import dev.ratelimit.Scope;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitEstimate;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.resilience.Budgets;
import dev.ratelimit.internal.resilience.Registries;
import dev.ratelimit.internal.usage.Price;
import dev.ratelimit.internal.usage.Reservation;
import dev.ratelimit.internal.usage.Tenant;
import dev.ratelimit.internal.usage.UsageStore;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The one way in for every attempt. It decides when the attempt may go, and tells why it could not go sooner. */
public final class Admission {

    private final AdmissionSettings settings;
    private final AdmissionLock core;
    private final Registries registries;
    private final @Nullable SharedUsage usage;
    private final ScopeObserver observer;

    public Admission(
            AdmissionSettings settings,
            Ticker ticker,
            BudgetStore store,
            Registries.Sources sources,
            ScopeObserver observer) {
        this.settings = settings;
        this.observer = observer;
        UsageStore shared = store instanceof UsageStore both ? both : null;
        this.core = new AdmissionLock(
                settings,
                ticker,
                (scope, path) -> store.open(scope, path, new Local(scope)),
                shared,
                this::closed,
                this::takePermits);
        this.usage = shared == null ? null : new SharedUsage(core, shared);
        this.registries = new Registries(
                sources,
                ticker.clock(),
                new ByName(),
                (subject, open) ->
                        core.change(now -> core.scheduler().incidents().breaker(subject, open, now)));
        store.onPauses(controls()::apply);
    }

    /** The listener hears of the decision on any thread, which may be this one before the ticket is returned. It must not block. */
    public Ticket acquire(Request request, Consumer<Decision> listener) {
        Waiter waiter = new Waiter(request, listener, core.ticker().moment());
        Claim claim = core.update(now -> core.scheduler().enter(waiter, now));
        if (claim != null) {
            takePermits(claim);
        }
        return new Ticket() {
            @Override
            public @Nullable Waits cancel() {
                return core.update(now -> core.scheduler().cancel(waiter, now));
            }

            @Override
            public void sendOrRefuse(Refusal.Reason reason) {
                core.change(now -> {
                    if (!waiter.isDecided()) {
                        core.scheduler().sendOrRefuse(waiter, Refusal.of(reason), now);
                    }
                });
            }

            @Override
            public @Nullable WaitEstimate expected() {
                return core.read(now -> waiter.isDecided()
                        ? null
                        : together(waiter.places().stream()
                                .map(place -> core.scheduler()
                                        .forecast()
                                        .estimate(
                                                core.scopes().get(place.queue().scope()), place, now))
                                .toList()));
            }
        };
    }

    /** The wait of a call that stands behind the same calls at several places, each of which serves some of them. */
    public static WaitEstimate together(List<WaitEstimate> each) {
        // One with no known end, such as a member that is down, serves none.
        List<WaitEstimate> known = each.stream()
                .filter(wait -> wait.source() != TimeSource.UNKNOWN)
                .toList();
        WaitEstimate shortest =
                Collections.min(known.isEmpty() ? each : known, Comparator.comparing(WaitEstimate::duration));
        return known.size() < 2
                ? shortest
                : new WaitEstimate(
                        Ticker.duration(1
                                / known.stream()
                                        .mapToDouble(wait -> 1 / Ticker.seconds(wait.duration()))
                                        .sum()),
                        shortest.cause(),
                        shortest.source());
    }

    /** For observe mode: the request goes at once to its first target. */
    public Permit observe(Request request) {
        return core.update(now ->
                new ObservedAttempt(core, observer, core.scheduler().claims().observe(request, now), now));
    }

    /** What is left of a tenant's caps, with what the store knows of other instances. */
    public CompletableFuture<List<Allowance>> allowances(Tenant tenant) {
        // A tenant that there is no room for has used nothing.
        TenantAccount account = core.read(now -> requireNonNullElseGet(
                core.tenants().use(tenant, now), () -> new TenantAccount(tenant, core.tenants()).use(tenant)));
        CompletableFuture<List<Allowance>> result = new CompletableFuture<>();
        Runnable answer = () -> result.complete(core.read(now -> {
            account.leave();
            return account.allowances(now);
        }));
        if (usage == null) {
            answer.run();
        } else {
            usage.refresh(account, () -> core.ticker().dispatch(answer));
        }
        return result;
    }

    /** Lets a tenant's waiting calls look at its caps again. False if it has none. */
    public boolean capsChanged(Tenant tenant) {
        return core.update(now -> {
            TenantAccount account = core.tenants().find(tenant.name());
            boolean waits = account != null && core.scheduler().backlog().waiting(tenant.name()) > 0;
            if (account != null && waits) {
                core.scheduler().queues().wake(account.order().first());
            }
            return waits;
        });
    }

    /** Completes once a shared store has been told what tenants have used. */
    public CompletableFuture<Void> flushUsage() {
        return usage == null ? CompletableFuture.completedFuture(null) : usage.flush();
    }

    /** Ends the waiting call with this key; false if there is none. */
    public boolean cancel(String tenant, String key) {
        return core.update(now -> {
            Waiter waiter = core.scheduler().backlog().find(tenant, key);
            if (waiter != null) {
                core.scheduler().refuse(waiter, Refusal.of(Refusal.Reason.CANCELLED), now);
            }
            return waiter != null;
        });
    }

    public WaitEstimate estimate(Scope scope, Request.Terms terms) {
        return core.read(now -> {
            ScopeState state = core.scopes().find(scope);
            return state == null
                    ? new WaitEstimate(Duration.ZERO, null, TimeSource.UNKNOWN)
                    : core.scheduler().forecast().estimate(state, terms, now);
        });
    }

    /** Whether a scope's latest calls have failed in a way that speaks of an outage. */
    public boolean isFailing(Scope scope) {
        return core.read(now -> {
            ScopeState state = core.scopes().find(scope);
            Diagnosis failure = state == null ? null : state.health().failure();
            return failure != null && failure.kind().isOutage();
        });
    }

    /** The wait for a tenant's caps, behind those of its calls that they hold already. */
    public WaitEstimate estimate(Tenant tenant, Demand demand, Price price) {
        return core.read(now -> {
            TenantAccount account = requireNonNullElseGet(
                    core.tenants().find(tenant.name()), () -> new TenantAccount(tenant, core.tenants()));
            Reservation call =
                    Reservation.of(demand, Cost.only(Unit.OUTPUT_TOKENS, demand.outputCap()), price, true, true);
            return Forecast.estimate(account.readyAt(call, waiting(account.order()), false, now), now);
        });
    }

    /** The calls in the queues that wait for one thing. */
    private int waiting(QueueOrder order) {
        return order.all()
                .mapToInt(
                        queue -> requireNonNull(core.scopes().get(queue.scope()).line(queue))
                                .calls()
                                .size())
                .sum();
    }

    /** From now on a call is refused if it cannot start within so many seconds. Infinity opens admission again. */
    public void closeIn(double seconds) {
        core.change(now -> core.scheduler().closeAt(now.plus(seconds), now));
    }

    public Controls controls() {
        return new Controls(core, registries, observer);
    }

    public Registries registries() {
        return registries;
    }

    public AdmissionSettings settings() {
        return settings;
    }

    private void takePermits(Claim claim) {
        RunningAttempt.start(core, registries, observer, usage, claim);
    }

    private void closed(ScopeState scope, List<String> unused) {
        BudgetStore.Ledger ledger = scope.ledger();
        if (ledger != null) {
            ledger.close();
        }
        unused.forEach(registries::forget);
        observer.evicted(scope.spec().scope());
    }

    private final class ByName implements Budgets {

        @Override
        public <T> T with(String name, BiFunction<Budget, Moment, T> step, T absent) {
            return core.read(now -> {
                Tier tier = core.scopes().tier(name);
                return tier == null ? absent : step.apply(tier.budget(), now);
            });
        }

        @Override
        public int waiting(String name) {
            return core.read(now -> {
                Tier tier = core.scopes().tier(name);
                return tier == null ? 0 : Admission.this.waiting(tier.order());
            });
        }

        @Override
        public void freed(String name) {
            core.change(now -> {
                Tier tier = core.scopes().tier(name);
                core.scheduler()
                        .queues()
                        .wake(tier == null ? null : tier.order().first());
            });
        }
    }

    private final class Local implements BudgetStore.Local {

        private final Scope scope;

        Local(Scope scope) {
            this.scope = scope;
        }

        @Override
        public void update(BiConsumer<List<Budget>, Moment> step) {
            change((state, now) -> {
                int revisions = state.budget().revisions();
                step.accept(state.shared(), now);
                if (revisions != state.budget().revisions()) {
                    core.afterwards(() -> observer.changed(scope));
                }
            });
        }

        @Override
        public void sentElsewhere(Cost cost) {
            change((state, now) -> state.learner().sentElsewhere(cost, now));
        }

        @Override
        public void provenPace(double perSecond) {
            change((state, now) -> state.learner().provenPace(perSecond, now));
        }

        private void change(BiConsumer<ScopeState, Moment> step) {
            core.change(now -> {
                ScopeState state = core.scopes().find(scope);
                if (state != null) {
                    step.accept(state, now);
                    core.scheduler().queues().wake(state);
                }
            });
        }
    }
}
