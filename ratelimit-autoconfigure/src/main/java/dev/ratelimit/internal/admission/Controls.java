package dev.ratelimit.internal.admission;

import dev.ratelimit.Allowance;
import dev.ratelimit.Priority;
import dev.ratelimit.Scope;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.PauseRule;
import dev.ratelimit.internal.resilience.Registries;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import java.time.Duration;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What an operator can see of admission, and do to it. A scan over scopes holds the lock for one scope at a time. */
public final class Controls {

    private final AdmissionLock core;
    private final Registries registries;
    private final ScopeObserver observer;

    Controls(AdmissionLock core, Registries registries, ScopeObserver observer) {
        this.core = core;
        this.registries = registries;
        this.observer = observer;
    }

    /** Of every scope. */
    public Stream<Condition> conditions() {
        return states(scope -> true).map(scope -> core.read(now -> Condition.of(scope, now)));
    }

    /** The limits of the model itself; none if the scope has gone. */
    public List<ScopeView.LimitView> limits(Scope scope) {
        return core.read(now -> {
            ScopeState state = core.scopes().find(scope);
            return state == null
                    ? List.of()
                    : ScopeView.limits(state, state.budget(), core.scheduler().forecast(), now);
        });
    }

    private ScopeView view(ScopeState scope) {
        String breaker = breaker(scope).name();
        return core.read(now -> ScopeView.of(scope, breaker, core.scheduler().forecast(), now));
    }

    private CircuitBreaker.State breaker(ScopeState scope) {
        CircuitBreaker.State host = registries.state(scope.spec().baseUrl());
        return host != CircuitBreaker.State.CLOSED
                ? host
                : registries.state(scope.spec().scope().toString());
    }

    public long count(Predicate<Scope> filter) {
        return states(filter).count();
    }

    /** Scopes with no credit, a spent long quota or ceiling, or a provider that has refused everything for minutes. */
    public long blocked() {
        return states(scope -> true)
                .filter(scope -> core.read(now -> scope.blockedBy(now) != null))
                .count();
    }

    public long paused() {
        return states(scope -> true)
                .filter(scope -> core.read(
                        now -> scope.budget().pause().byOperatorUntil().isAfter(now)))
                .count();
    }

    /** The wanted scope if it exists. Else the one of the others that made progress last, if there is any. */
    public Scope usedLast(Scope wanted, Predicate<Scope> others) {
        return core.scopes().find(wanted) != null
                ? wanted
                : states(others)
                        .map(scope -> Map.entry(
                                scope.spec().scope(),
                                core.read(now -> scope.progress().at())))
                        .max(Map.Entry.comparingByValue())
                        .map(Map.Entry::getKey)
                        .orElse(wanted);
    }

    /** Null if the scope has gone. */
    public @Nullable ScopeView view(Scope scope) {
        ScopeState state = core.scopes().find(scope);
        return state == null ? null : view(state);
    }

    /**
     * A tenant as an operator sees it.
     *
     * @param heldByCap those of its waiting calls that its own caps hold
     */
    public record TenantView(String tenant, int waiting, int heldByCap, List<Allowance> allowances) {}

    /** Those with most waiting calls, and then those that were refused last. {@code label} stands in for a name, which is not to be shown. */
    public List<TenantView> tenants(int most, UnaryOperator<String> label) {
        Stream<String> waiting = core.read(now -> core.scheduler().backlog().tenants()).entrySet().stream()
                .sorted(Map.Entry.<String, Integer>comparingByValue().reversed())
                .map(Map.Entry::getKey);
        return Stream.concat(waiting, core.read(core.tenants()::refusedLately).stream())
                .distinct()
                .limit(most)
                .map(tenant -> tenant(tenant, label))
                .toList();
    }

    public TenantView tenant(String tenant, UnaryOperator<String> label) {
        String shown = label.apply(tenant);
        return core.read(now -> {
            TenantAccount account = core.tenants().find(tenant);
            return new TenantView(
                    shown,
                    core.scheduler().backlog().waiting(tenant),
                    core.scheduler().backlog().heldByCap(tenant),
                    account == null ? List.of() : account.allowances(now));
        });
    }

    /** By provider, for those that have been observed. */
    public Map<String, ObservedRefusals> foresight() {
        return core.read(now -> new TreeMap<>(core.foresight()));
    }

    /** As if nothing had been called yet, except where calls wait or run. */
    public void clear() {
        reset(scope -> true);
        core.change(now -> {
            core.scopes().clear();
            core.tenants().clear();
            core.foresight().clear();
        });
    }

    /** Base URLs that have an open breaker, their own or a scope's. */
    public List<String> outages() {
        Set<CircuitBreaker.State> open =
                EnumSet.of(CircuitBreaker.State.OPEN, CircuitBreaker.State.HALF_OPEN, CircuitBreaker.State.FORCED_OPEN);
        return states(scope -> true)
                .filter(scope -> open.contains(breaker(scope)))
                .map(scope -> scope.spec().baseUrl())
                .distinct()
                .sorted()
                .toList();
    }

    public int queueDepth(Priority priority) {
        return core.read(now -> core.scheduler().backlog().depth(priority));
    }

    /** Seconds that the oldest call of this priority has been waiting. */
    public double queueAge(Priority priority) {
        return core.read(now -> core.scheduler().backlog().age(priority, now));
    }

    /** The fullest of the queue's bounds, from 0 to 1. */
    public double queueUsage() {
        return core.read(now -> Math.min(1, core.scheduler().backlog().usage()));
    }

    public int pause(Predicate<Scope> filter, Duration duration) {
        return change(
                filter,
                (scope, now) -> scope.budget().pause(new Budget.Pause(null, now.plus(Ticker.seconds(duration)), now)));
    }

    public int resume(Predicate<Scope> filter) {
        return change(filter, Controls::lift);
    }

    /** Pauses or resumes the scopes that match, and those that will. Returns how many there are now. */
    public int apply(PauseRule rule) {
        if (!core.read(now -> core.scopes().add(rule))) {
            return 0;
        }
        Predicate<Scope> reached =
                rule.and(scope -> !core.read(now -> core.scopes().isOverruled(rule, scope)));
        return rule.until() == rule.at()
                ? resume(reached)
                : pause(
                        reached,
                        Duration.ofMillis(rule.until() - core.ticker().clock().millis()));
    }

    /** The pauses and resumes so far, the oldest first. */
    public List<PauseRule> pauses() {
        return core.read(now -> core.scopes().pauses());
    }

    /** Lets go the calls that wait, as fast as their clients' pools allow; or ends that. */
    public int release(Predicate<Scope> filter, boolean released) {
        return change(filter, (scope, now) -> scope.released(released));
    }

    public int reset(Predicate<Scope> filter) {
        states(filter)
                .forEach(scope -> Stream.of(
                                scope.spec().baseUrl(), scope.spec().scope().toString())
                        .forEach(registries::resetBreaker));
        return change(filter, (scope, now) -> {
            lift(scope, now);
            scope.learner().reset(now);
            scope.inOutage(false);
            scope.forgetHealth();
            scope.retries(RetryBudget.full(now));
        });
    }

    private static void lift(ScopeState scope, Moment now) {
        scope.shared().forEach(budget -> budget.pause(new Budget.Pause(null, Moment.LONG_AGO, now)));
        scope.learner().restartRamp(now);
        scope.progress(scope.progress().restarted(now));
    }

    private int change(Predicate<Scope> filter, BiConsumer<ScopeState, Moment> step) {
        List<ScopeState> chosen = states(filter).toList();
        for (ScopeState scope : chosen) {
            core.change(now -> {
                step.accept(scope, now);
                core.scheduler().queues().wake(scope);
            });
            observer.changed(scope.spec().scope());
            BudgetStore.Ledger ledger = scope.ledger();
            if (ledger != null) {
                ledger.changed();
            }
        }
        return chosen.size();
    }

    private Stream<ScopeState> states(Predicate<Scope> filter) {
        return core.scopes().all().stream()
                .filter(scope -> filter.test(scope.spec().scope()));
    }
}
