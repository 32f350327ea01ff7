package dev.ratelimit.internal.observation;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.admission.ScopeView;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The meters of one scope, or of all those past the bound. Each is registered on first use. */
final class ScopeMeters {

    private static final int CAUSES = WaitCause.values().length;

    private final MeterRegistry registry;
    private final Tags tags;
    private final Map<Integer, Timer> waits = new ConcurrentHashMap<>();
    private final Map<Diagnosis.Kind, Counter> attempts = new ConcurrentHashMap<>();
    private final Map<Ending, Counter> outcomes = new ConcurrentHashMap<>();
    private final Map<String, Counter> tokens = new ConcurrentHashMap<>();
    private final Map<String, Counter> others = new ConcurrentHashMap<>();
    private final Map<String, List<Meter>> dimensions = new HashMap<>();
    private final Supplier<List<ScopeView.LimitView>> limits;

    private record Ending(
            CallOutcome.Result result, Refusal.@Nullable Reason reason, CallOutcome.@Nullable FallbackCause fallback) {}

    ScopeMeters(MeterRegistry registry, Scope scope, Supplier<List<ScopeView.LimitView>> limits) {
        this.limits = limits;
        this.registry = registry;
        this.tags = Tags.of("provider", scope.provider(), "account", scope.account(), "model", scope.model());
        // So that the timer can be looked up before anything has waited.
        wait(Priority.NORMAL, WaitCause.REQUEST_BUDGET);
    }

    static String tag(@Nullable Enum<?> value) {
        return value == null ? "none" : value.name().toLowerCase(Locale.ROOT);
    }

    Timer wait(Priority priority, WaitCause cause) {
        return waits.computeIfAbsent(
                priority.ordinal() * CAUSES + cause.ordinal(),
                key -> Timer.builder("ratelimit.wait")
                        .description("Time that calls waited, by cause")
                        .tags(tags)
                        .tags("priority", tag(priority), "cause", tag(cause))
                        .register(registry));
    }

    Counter attempts(Diagnosis.Kind kind) {
        Counter counter = attempts.get(kind);
        return counter != null
                ? counter
                : attempts.computeIfAbsent(
                        kind,
                        key -> counter(
                                "ratelimit.attempts",
                                "Requests sent, by the class of their answer",
                                "kind",
                                tag(kind)));
    }

    Counter outcomes(CallOutcome outcome) {
        Ending ending = new Ending(
                outcome.result(),
                outcome.refusal() == null ? null : outcome.refusal().reason(),
                outcome.fallback());
        Counter counter = outcomes.get(ending);
        return counter != null
                ? counter
                : outcomes.computeIfAbsent(
                        ending,
                        key -> counter(
                                "ratelimit.outcomes",
                                "Calls, by how they ended",
                                "result",
                                tag(key.result),
                                "reason",
                                tag(key.reason),
                                "fallback",
                                tag(key.fallback)));
    }

    Counter tokens(String type) {
        Counter counter = tokens.get(type);
        return counter != null
                ? counter
                : tokens.computeIfAbsent(
                        type,
                        key -> counter(
                                "ratelimit.tokens",
                                "Tokens of calls that reported usage, and the estimate of their charged input",
                                "type",
                                type));
    }

    Counter untenanted() {
        return others.computeIfAbsent(
                "ratelimit.untenanted",
                name -> counter(name, "Calls that named no tenant, although tenants have caps"));
    }

    private Counter counter(String name, String description, String... more) {
        return Counter.builder(name)
                .description(description)
                .tags(tags)
                .tags(more)
                .register(registry);
    }

    /** Brings the gauges into step with the scope's limits. */
    void limits() {
        show(limits.get().stream().map(ScopeView.LimitView::name).collect(Collectors.toSet()));
    }

    private synchronized void show(Set<String> names) {
        for (String name : Set.copyOf(dimensions.keySet())) {
            if (!names.contains(name)) {
                requireNonNull(dimensions.remove(name)).forEach(registry::remove);
            }
        }
        names.forEach(name -> dimensions.computeIfAbsent(
                name,
                key -> List.of(
                        gauge("ratelimit.limit", "What one window allows", name, ScopeView.LimitView::limit),
                        gauge(
                                "ratelimit.remaining",
                                "What is left of a limit",
                                name,
                                ScopeView.LimitView::remaining))));
    }

    private Meter gauge(
            String meter, String description, String dimension, ToDoubleFunction<ScopeView.LimitView> value) {
        return Gauge.builder(
                        meter,
                        () -> limits.get().stream()
                                .filter(limit -> limit.name().equals(dimension))
                                .mapToDouble(value)
                                .findFirst()
                                .orElse(Double.NaN))
                .description(description)
                .tags(tags)
                .tag("dimension", dimension)
                .register(registry);
    }

    void remove() {
        show(Set.of());
        Stream.of(waits, attempts, outcomes, tokens, others)
                .flatMap(meters -> meters.values().stream())
                .forEach(registry::remove);
    }
}
