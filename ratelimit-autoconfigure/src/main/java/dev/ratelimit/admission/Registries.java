package dev.ratelimit.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.budget.Limit;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import io.github.resilience4j.core.Registry;
import io.github.resilience4j.ratelimiter.RateLimiterRegistry;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps the application's Resilience4j registries, and our meters, in step with a bounded number of scopes. */
public final class Registries {

    private static final Logger LOG = LoggerFactory.getLogger(Registries.class);

    private final RateLimiterRegistry limiters;
    private final BulkheadRegistry bulkheads;
    private final CircuitBreakerRegistry breakers;
    private final ScopeObserver observer;
    /** Changes are queued under the admission's lock and applied outside it, by one thread at a time. */
    private final Queue<Runnable> changes = new ConcurrentLinkedQueue<>();

    private final AtomicInteger appliers = new AtomicInteger();
    private final Set<Breaker> registeredBreakers = new HashSet<>();
    private int tagged;

    public Registries(
            RateLimiterRegistry limiters,
            BulkheadRegistry bulkheads,
            CircuitBreakerRegistry breakers,
            ScopeObserver observer) {
        this.limiters = limiters;
        this.bulkheads = bulkheads;
        this.breakers = breakers;
        this.observer = observer;
    }

    void tag(Lane lane) {
        if (lane.tagged || tagged >= lane.admission.settings.maxTagged()) {
            return;
        }
        tagged++;
        lane.tagged = true;
        lane.path[0].published = null;
        CircuitBreaker circuit = lane.breaker.circuit;
        if (registeredBreakers.add(lane.breaker)) {
            change(lane, () -> put(breakers, breakers::circuitBreaker, circuit.getName(), circuit));
        }
        refresh(lane);
    }

    void refresh(Lane lane) {
        boolean changed = false;
        for (Tier tier : lane.path) {
            if (tier.published != tier.budget.limits()) {
                publish(lane, tier);
                changed = true;
            }
        }
        if (changed) {
            Admission admission = lane.admission;
            List<ScopeObserver.LiveLimit> gauges = Arrays.stream(
                            lane.budgets.get(0).limits())
                    .map(limit -> new ScopeObserver.LiveLimit(
                            ScopeView.label(limit),
                            () -> admission.read(limit::limit),
                            () -> admission.read(() -> limit.level(admission.now))))
                    .toList();
            change(lane, () -> observer.limits(lane.spec.scope(), gauges));
        }
    }

    private void publish(Lane lane, Tier tier) {
        tier.published = tier.budget.limits();
        List<Limit> current = List.of(tier.budget.limits());
        withdraw(lane, tier, limit -> !current.contains(limit));
        for (Limit limit : current) {
            if (!tier.limiters.containsKey(limit)) {
                BudgetRateLimiter limiter = new BudgetRateLimiter(lane.admission, tier, limit);
                tier.limiters.put(limit, limiter);
                change(lane, () -> put(limiters, limiters::rateLimiter, limiter.getName(), limiter));
            }
        }
        if (!tier.slotsPublished
                && (tier == lane.path[0] || tier.budget.slotCap(lane.admission.now) < Integer.MAX_VALUE)) {
            tier.slotsPublished = true;
            change(lane, () -> put(bulkheads, bulkheads::bulkhead, tier.slots.getName(), tier.slots));
        }
    }

    private void withdraw(Lane lane, Tier tier, Predicate<Limit> gone) {
        for (Limit limit : List.copyOf(tier.limiters.keySet())) {
            if (gone.test(limit)) {
                String name = requireNonNull(tier.limiters.remove(limit)).getName();
                change(lane, () -> limiters.remove(name));
            }
        }
    }

    void evicted(Lane lane) {
        for (Tier tier : lane.path) {
            if (tier.lanes == 0) {
                withdraw(lane, tier, limit -> true);
                if (tier.slotsPublished) {
                    change(lane, () -> bulkheads.remove(tier.slots.getName()));
                }
            }
        }
        if (lane.breaker.lanes == 0 && registeredBreakers.remove(lane.breaker)) {
            change(lane, () -> breakers.remove(lane.breaker.circuit.getName()));
        }
        if (lane.tagged) {
            lane.tagged = false;
            tagged--;
            change(lane, () -> observer.evicted(lane.spec.scope()));
        }
    }

    /** A registry takes a foreign instance only in place of one of its own. */
    private static <T> void put(Registry<T, ?> registry, Consumer<String> create, String name, T instance) {
        create.accept(name);
        registry.replace(name, instance);
    }

    private void change(Lane lane, Runnable change) {
        changes.add(change);
        lane.admission.afterwards(this::apply);
    }

    private void apply() {
        for (int missed = appliers.incrementAndGet() == 1 ? 1 : 0; missed > 0; missed = appliers.addAndGet(-missed)) {
            for (Runnable change = changes.poll(); change != null; change = changes.poll()) {
                try {
                    change.run();
                } catch (RuntimeException e) {
                    LOG.warn("Could not update a registry", e);
                }
            }
        }
    }
}
