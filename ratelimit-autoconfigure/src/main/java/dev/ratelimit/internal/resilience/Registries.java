package dev.ratelimit.internal.resilience;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.KnownLimit;
import io.github.resilience4j.bulkhead.Bulkhead;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerConfig;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import io.github.resilience4j.core.IntervalFunction;
import io.github.resilience4j.core.Registry;
import io.github.resilience4j.ratelimiter.RateLimiter;
import io.github.resilience4j.ratelimiter.RateLimiterRegistry;
import java.time.Clock;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The application's registries. Each budget has a bulkhead {@code ratelimit:<budget>} and
 * a rate limiter {@code ratelimit:<budget>:<unit>} for each unit that it limits. Ours only show the budget. What the
 * application puts under such a name is asked too, after the budget has let a call go.
 */
public final class Registries {

    public static final String PREFIX = "ratelimit:";

    private static final Unit[] UNITS = Unit.values();

    /** A breaker judges by this many attempts, once it has seen half as many. */
    private static final int WINDOW = 20;

    /** A provider that sheds a third of its calls often fails half of twenty by chance, and is still worth calling. */
    private static final int OUTAGE_PERCENT = 75;

    /** A short outage is over soon, and a long one is still probed often enough to cost the job little. */
    private static final IntervalFunction PROBES =
            IntervalFunction.ofExponentialBackoff(Duration.ofSeconds(1), 2, Duration.ofSeconds(5));

    /** A budget on a call's path, and which of its entries must exist. */
    public record Step(String budget, boolean slots, Set<Unit> units) {}

    /** What the registries hold for one budget or base URL, kept up to date by their events. */
    private static final class Entries {
        final AtomicReferenceArray<@Nullable RateLimiter> limiters = new AtomicReferenceArray<>(UNITS.length);
        volatile @Nullable Bulkhead bulkhead;
        volatile @Nullable CircuitBreaker breaker;

        boolean isEmpty() {
            return bulkhead == null
                    && breaker == null
                    && IntStream.range(0, UNITS.length).allMatch(i -> limiters.get(i) == null);
        }
    }

    private final RateLimiterRegistry limiters;
    private final BulkheadRegistry bulkheads;
    private final CircuitBreakerRegistry breakers;
    private final CircuitBreakerConfig breakerConfig;
    private final Budgets budgets;
    private final Map<String, Entries> entries = new ConcurrentHashMap<>();

    /** For a moment these names hold a stock entry, which knows nothing of the budget and must not be used. */
    private final Set<String> beingMade = ConcurrentHashMap.newKeySet();

    /** The application's three registries. */
    public record Sources(RateLimiterRegistry limiters, BulkheadRegistry bulkheads, CircuitBreakerRegistry breakers) {}

    /** {@code outages} hears when the breaker of a scope or base URL opens, and when it closes again. */
    public Registries(Sources sources, Clock clock, Budgets budgets, BiConsumer<String, Boolean> outages) {
        this.limiters = sources.limiters;
        this.bulkheads = sources.bulkheads;
        this.breakers = sources.breakers;
        this.budgets = budgets;
        this.breakerConfig = CircuitBreakerConfig.custom()
                .clock(clock)
                .slidingWindowSize(WINDOW)
                // Answers are counted on event loops, which must not wait for a lock.
                .slidingWindowSynchronizationStrategy(
                        CircuitBreakerConfig.SlidingWindowSynchronizationStrategy.LOCK_FREE)
                .minimumNumberOfCalls(WINDOW / 2)
                .failureRateThreshold(OUTAGE_PERCENT)
                .permittedNumberOfCallsInHalfOpenState(1)
                .waitIntervalFunctionInOpenState(PROBES)
                .build();
        follow(bulkheads, bulkheads.getAllBulkheads(), Bulkhead::getName, (name, entry) -> of(name).bulkhead = entry);
        follow(breakers, breakers.getAllCircuitBreakers(), CircuitBreaker::getName, (name, entry) -> {
            of(name).breaker = entry;
            if (entry != null) {
                entry.getEventPublisher().onStateTransition(event -> {
                    boolean wasClosed = event.getStateTransition().getFromState() == CircuitBreaker.State.CLOSED;
                    if (wasClosed != (event.getStateTransition().getToState() == CircuitBreaker.State.CLOSED)) {
                        outages.accept(name, wasClosed);
                    }
                });
            }
        });
        follow(
                limiters,
                limiters.getAllRateLimiters(),
                RateLimiter::getName,
                (name, entry) -> unitOf(name)
                        .ifPresent(unit -> of(budgetOf(name)).limiters.set(unit.ordinal(), entry)));
    }

    /** A replacement may have any name, so it is filed under that of the entry that it replaces. */
    private <T> void follow(
            Registry<T, ?> registry, Set<T> present, Function<T, String> nameOf, BiConsumer<String, @Nullable T> set) {
        Map<T, String> renamed = Collections.synchronizedMap(new IdentityHashMap<>());
        BiConsumer<T, @Nullable T> change = (old, current) -> {
            String name = requireNonNullElse(renamed.remove(old), String.valueOf(nameOf.apply(old)));
            if (name.startsWith(PREFIX)) {
                if (current != null && !name.equals(nameOf.apply(current))) {
                    renamed.put(current, name);
                }
                set.accept(name.substring(PREFIX.length()), current);
            }
        };
        registry.getEventPublisher()
                .onEntryAdded(event -> {
                    if (!beingMade.contains(String.valueOf(nameOf.apply(event.getAddedEntry())))) {
                        change.accept(event.getAddedEntry(), event.getAddedEntry());
                    }
                })
                .onEntryReplaced(event -> change.accept(event.getOldEntry(), event.getNewEntry()))
                .onEntryRemoved(event -> change.accept(event.getRemovedEntry(), null));
        present.forEach(entry -> change.accept(entry, entry));
    }

    private static Optional<Unit> unitOf(String name) {
        return Arrays.stream(UNITS)
                .filter(unit -> name.endsWith(":" + KnownLimit.label(unit)))
                .findFirst();
    }

    /** The name of an entry, less the prefix, without the unit that a rate limiter's ends in. */
    public static String budgetOf(String name) {
        return unitOf(name).isPresent() ? name.substring(0, name.lastIndexOf(':')) : name;
    }

    private Entries of(String budget) {
        return entries.computeIfAbsent(budget, name -> new Entries());
    }

    /** Asks every entry on the path for a slot and the cost, and takes all or nothing. The first step is the scope's. */
    public Permits take(String baseUrl, List<Step> path, Cost cost, boolean pastBreakers) {
        Permits permits = new Permits();
        permits.pass(findBreaker(baseUrl), pastBreakers);
        permits.pass(findBreaker(path.getFirst().budget), pastBreakers);
        Admitting.run(() -> {
            // From the outside in, so that a scope never counts a call as running that its account has no slot for.
            for (Step step : path.reversed()) {
                Entries own = install(step);
                if (own != null) {
                    permits.take(own.bulkhead);
                    for (Unit unit : UNITS) {
                        permits.take(own.limiters.get(unit.ordinal()), unit, cost.in(unit));
                    }
                }
            }
        });
        return permits;
    }

    private @Nullable Entries install(Step step) {
        Entries own = entries.get(step.budget);
        if (step.slots && (own == null || own.bulkhead == null)) {
            Permits.guarded(() -> bulkhead(PREFIX + step.budget));
        }
        for (Unit unit : step.units) {
            if (own == null || own.limiters.get(unit.ordinal()) == null) {
                Permits.guarded(() -> rateLimiter(PREFIX + step.budget + ":" + KnownLimit.label(unit)));
            }
        }
        return entries.get(step.budget);
    }

    /** Makes the budget's own the entry of this name, unless there is one. */
    public void rateLimiter(String name) {
        String rest = name.substring(PREFIX.length());
        unitOf(rest)
                .ifPresent(unit -> put(
                        limiters,
                        limiters::rateLimiter,
                        name,
                        new BudgetRateLimiter(name, budgets, budgetOf(rest), unit),
                        entry -> of(budgetOf(rest)).limiters.set(unit.ordinal(), entry)));
    }

    public void bulkhead(String name) {
        String budget = name.substring(PREFIX.length());
        put(
                bulkheads,
                bulkheads::bulkhead,
                name,
                new BudgetBulkhead(name, budgets, budget),
                entry -> of(budget).bulkhead = entry);
    }

    /** A scope or base URL gets its breaker with its first failure. */
    public CircuitBreaker breaker(String name) {
        return breakers.circuitBreaker(name, breakerConfig);
    }

    /** A registry takes a foreign instance only in place of one of its own. */
    private <T> void put(Registry<T, ?> registry, Consumer<String> create, String name, T instance, Consumer<T> note) {
        if (!beingMade.add(name)) {
            note.accept(instance);
            return;
        }
        try {
            if (registry.find(name).isEmpty()) {
                create.accept(name);
                registry.replace(name, instance);
            }
            registry.find(name).ifPresent(note);
        } finally {
            beingMade.remove(name);
        }
    }

    private @Nullable CircuitBreaker findBreaker(String subject) {
        Entries own = entries.get(subject);
        return own == null ? null : own.breaker;
    }

    /** The state of a scope's or base URL's breaker. */
    public CircuitBreaker.State state(String subject) {
        CircuitBreaker breaker = findBreaker(subject);
        return breaker == null ? CircuitBreaker.State.CLOSED : breaker.getState();
    }

    public void resetBreaker(String subject) {
        CircuitBreaker breaker = findBreaker(subject);
        if (breaker != null) {
            Permits.guarded(breaker::reset);
        }
    }

    /** Removes our entries for a budget or base URL that is no longer in use. The application's stay. */
    public void forget(String subject) {
        Entries own = entries.get(subject);
        if (own == null) {
            return;
        }
        Permits.guarded(() -> {
            for (Unit unit : UNITS) {
                if (own.limiters.get(unit.ordinal()) instanceof BudgetRateLimiter limiter) {
                    limiters.remove(limiter.getName());
                }
            }
            if (own.bulkhead instanceof BudgetBulkhead bulkhead) {
                bulkheads.remove(bulkhead.getName());
            }
            CircuitBreaker breaker = own.breaker;
            if (breaker != null && breakerConfig.equals(breaker.getCircuitBreakerConfig())) {
                breakers.remove(breaker.getName());
            }
        });
        entries.computeIfPresent(subject, (name, left) -> left.isEmpty() ? null : left);
    }
}
