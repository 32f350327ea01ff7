package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Scope;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Ceilings;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.PauseRule;
import dev.ratelimit.internal.learning.Learner;
import java.time.Clock;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/** Opens a scope with its tiers on first use, and forgets it once it has been idle or its room is needed. */
final class Scopes {

    /** Idle scopes that are looked at to find one that can go. */
    private static final int EVICTION_TRIES = 8;

    private record PoolKey(ConnectionPool pool, String host) {}

    /** Concurrent, so that an operator's scan needs the lock only for one scope at a time. */
    private final Map<Scope, ScopeState> byScope = new ConcurrentHashMap<>();

    private final Map<String, Tier> tiers = new HashMap<>();
    private final Map<PoolKey, Tier> pools = new HashMap<>();
    private final Map<String, Integer> scopesByBaseUrl = new HashMap<>();

    /** Those with no call, the longest idle first. */
    private final SequencedMap<ScopeState, Moment> idleSince = new LinkedHashMap<>();

    /** The latest that matches a scope counts. */
    private final List<PauseRule> pauses = new ArrayList<>();

    private final AdmissionSettings settings;
    private final Clock clock;
    private final BiFunction<Scope, List<String>, BudgetStore.@Nullable Ledger> ledgers;
    private final BiConsumer<ScopeState, List<String>> closed;

    /** {@code closed} hears of each scope that goes, with the budgets and the base URL that nobody uses any more. */
    Scopes(
            AdmissionSettings settings,
            Clock clock,
            BiFunction<Scope, List<String>, BudgetStore.@Nullable Ledger> ledgers,
            BiConsumer<ScopeState, List<String>> closed) {
        this.settings = settings;

        this.clock = clock;
        this.ledgers = ledgers;
        this.closed = closed;
    }

    @Nullable
    ScopeState find(Scope scope) {
        return byScope.get(scope);
    }

    /** For a scope that a call is using. */
    ScopeState get(Scope scope) {
        return requireNonNull(byScope.get(scope));
    }

    @Nullable
    Tier tier(String name) {
        return tiers.get(name);
    }

    /** Safe without the lock. */
    Collection<ScopeState> all() {
        return Collections.unmodifiableCollection(byScope.values());
    }

    /** Counts a call in. False if the bound on scopes is reached and none can go. */
    boolean use(ScopeSpec spec, @Nullable ConnectionPool pool, Moment now) {
        ScopeState scope = byScope.get(spec.scope());
        for (int i = 0;
                scope == null && byScope.size() >= settings.maxScopes() && i < EVICTION_TRIES && !idleSince.isEmpty();
                i++) {
            evictOldest(now);
        }
        if (scope == null && byScope.size() >= settings.maxScopes()) {
            return false;
        }
        scope = scope != null ? scope : open(spec, now);
        if (scope.use(1) == 1) {
            idleSince.remove(scope);
        }
        if (pool != null) {
            pools.computeIfAbsent(
                            new PoolKey(pool, scope.spec().host()),
                            key -> new Tier(new Budget("connections:" + key.host, Ceilings.slots(pool.size()), now)))
                    .use();
        }
        return true;
    }

    void leave(ScopeState scope, Moment now) {
        if (scope.use(-1) == 0) {
            idleSince.put(scope, now);
        }
    }

    void leave(QueueKey queue, Moment now) {
        ScopeState scope = get(queue.scope());
        leave(scope, now);
        if (queue.pool() != null) {
            pools.computeIfPresent(
                    new PoolKey(queue.pool(), scope.spec().host()), (key, tier) -> tier.leave() ? null : tier);
        }
    }

    /** The connections that a queue's calls need, if they are bounded. */
    @Nullable
    Tier pool(QueueKey queue) {
        return queue.pool() == null
                ? null
                : pools.get(new PoolKey(queue.pool(), get(queue.scope()).spec().host()));
    }

    private ScopeState open(ScopeSpec spec, Moment now) {
        Scope name = spec.scope();
        List<Tier> path = new ArrayList<>(List.of(tier(name.toString(), spec.model(), now)));
        path.add(tier(name.provider() + "/" + name.account(), spec.account(), now));
        if (!spec.provider().isEmpty()) {
            path.add(tier(name.provider(), spec.provider(), now));
        }
        List<Budget> shared = path.stream().map(Tier::budget).toList();
        if (settings.maxPerHost() != Budget.UNCAPPED) {
            path.add(tier("host:" + spec.host(), Ceilings.slots(settings.maxPerHost()), now));
        }
        scopesByBaseUrl.merge(spec.baseUrl(), 1, Integer::sum);
        Learner learner = new Learner(
                shared.get(0), spec.rule(), spec.serverSlots(), clock.millis() / 1000.0 - now.seconds(), now);
        ScopeState scope = new ScopeState(
                spec,
                List.copyOf(path),
                shared,
                learner,
                ledgers.apply(name, shared.stream().map(Budget::name).toList()),
                now);
        pauses.stream()
                .filter(rule -> rule.test(name))
                .max(Comparator.comparingLong(PauseRule::at))
                .filter(rule -> rule.until() > clock.millis())
                .ifPresent(rule -> scope.budget()
                        .pause(new Budget.Pause(null, now.plus((rule.until() - clock.millis()) / 1000.0), now)));
        byScope.put(name, scope);
        return scope;
    }

    private Tier tier(String name, Ceilings ceilings, Moment now) {
        return tiers.computeIfAbsent(name, key -> new Tier(new Budget(name, ceilings, now)))
                .use();
    }

    /** False if the rule is known already. */
    boolean add(PauseRule rule) {
        if (pauses.contains(rule)) {
            return false;
        }
        pauses.add(rule);
        if (pauses.size() > PauseRule.MOST) {
            pauses.removeFirst();
        }
        return true;
    }

    /** Whether a later rule has replaced this one for a scope. */
    boolean isOverruled(PauseRule rule, Scope scope) {
        return pauses.stream().anyMatch(other -> other.at() > rule.at() && other.test(scope));
    }

    List<PauseRule> pauses() {
        return List.copyOf(pauses);
    }

    /** When the longest idle scope is due to go. */
    Moment nextEviction() {
        return idleSince.isEmpty()
                ? Moment.NEVER
                : idleSince.firstEntry().getValue().plus(settings.idleSeconds());
    }

    /** One that still holds a ceiling's count or a dated pause goes to the back instead. */
    void evictOldest(Moment now) {
        ScopeState scope = idleSince.pollFirstEntry().getKey();
        if (!scope.path().stream()
                .allMatch(tier -> !tier.hasOneUser() || tier.budget().atRest(now))) {
            idleSince.put(scope, now);
            return;
        }
        close(scope);
    }

    /** Forgets every scope that has no call, and all that was spent in it. */
    void clear() {
        List.copyOf(idleSince.keySet()).forEach(this::close);
        idleSince.clear();
        pauses.clear();
    }

    private void close(ScopeState scope) {
        byScope.remove(scope.spec().scope());

        List<String> unused = new ArrayList<>();
        for (Tier tier : scope.path()) {
            if (tier.leave()) {
                unused.add(tier.budget().name());
                tiers.remove(tier.budget().name());
            }
        }
        String baseUrl = scope.spec().baseUrl();
        if (scopesByBaseUrl.computeIfPresent(baseUrl, (url, count) -> count == 1 ? null : count - 1) == null) {
            unused.add(baseUrl);
        }
        closed.accept(scope, unused);
    }
}
