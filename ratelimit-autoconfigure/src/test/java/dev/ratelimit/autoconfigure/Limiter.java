package dev.ratelimit.autoconfigure;

import dev.ratelimit.RateLimitListener;
import dev.ratelimit.RateLimits;
import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.Condition;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.ProgrammaticCalls;
import dev.ratelimit.internal.call.Resolvers;
import dev.ratelimit.internal.observation.CallMetrics;
import dev.ratelimit.internal.observation.MeteredScopes;
import dev.ratelimit.internal.observation.OperatorActions;
import dev.ratelimit.internal.observation.RateLimitsEndpoint;
import dev.ratelimit.internal.observation.RateLimitsHealth;
import dev.ratelimit.internal.observation.Reports;
import dev.ratelimit.internal.resilience.Registries;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import io.github.resilience4j.ratelimiter.RateLimiterRegistry;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import io.micrometer.observation.ObservationRegistry;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.DoubleSupplier;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.StandardEnvironment;

/** The limiter wired from properties without an application context, on any clock and store. */
public final class Limiter {

    public final MeterRegistry meters = new SimpleMeterRegistry();
    public final ObservationRegistry observations = ObservationRegistry.create();
    public final RateLimiterRegistry rateLimiters = RateLimiterRegistry.ofDefaults();
    public final BulkheadRegistry bulkheads = BulkheadRegistry.ofDefaults();
    public final CircuitBreakerRegistry breakers = CircuitBreakerRegistry.ofDefaults();
    public final List<RateLimitListener> listeners = new CopyOnWriteArrayList<>();
    public final Admission admission;
    public final Controls controls;
    public final Engine engine;
    public final RateLimits api;
    private final CallMetrics metrics;
    private final BudgetStore store;

    /** The properties are {@code name=value}, without {@code ratelimit.} in front. */
    public Limiter(Ticker ticker, BudgetStore store, DoubleSupplier random, String... settings) {
        Map<String, Object> values = new LinkedHashMap<>();
        for (String setting : settings) {
            String[] parts = setting.split("=", 2);
            values.put("ratelimit." + parts[0], parts[1]);
        }
        StandardEnvironment environment = new StandardEnvironment();
        environment.getPropertySources().addFirst(new MapPropertySource("test", values));
        Settings checked = new Settings(environment);
        RateLimitProperties properties = checked.properties;
        metrics = new CallMetrics(meters, observations, new MeteredScopes(checked.meteredScopes()), ticker);
        this.store = store;
        admission = new Admission(
                checked.admission(), ticker, store, new Registries.Sources(rateLimiters, bulkheads, breakers), metrics);
        controls = admission.controls();
        metrics.watch(controls);
        Providers providers = new Providers(properties.providers(), List.of());
        engine = new Engine(
                providers.endpoints(),
                admission,
                ticker,
                checked.calls(FallbackRules.of(properties.fallbacks(), providers), null, null),
                metrics,
                () -> listeners,
                new Resolvers(),
                random);
        api = new ProgrammaticCalls(engine);
    }

    public List<ScopeView> scopes() {
        return scopes(controls);
    }

    /** Those with most waiting calls first, and then those that were used last. */
    public static List<ScopeView> scopes(Controls controls) {
        return controls.conditions()
                .sorted(Comparator.comparingInt((Condition scope) -> -scope.waiting())
                        .thenComparingDouble(Condition::idleSeconds))
                .map(scope -> controls.view(scope.scope()))
                .filter(Objects::nonNull)
                .toList();
    }

    public RateLimitsEndpoint endpoint() {
        return new RateLimitsEndpoint(
                new Reports(engine, metrics, List::of).start(), new OperatorActions(engine, store));
    }

    public RateLimitsHealth health() {
        return new RateLimitsHealth(controls, metrics, store);
    }

    /** Slots in use, over every tier of every scope. */
    public int running() {
        return scopes().stream()
                .flatMap(scope -> scope.slots().stream())
                .mapToInt(ScopeView.SlotView::running)
                .sum();
    }
}
