package dev.ratelimit.observation;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import dev.ratelimit.admission.ScopeObserver;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.Timer;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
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
    private final Map<String, Dimension> dimensions = new ConcurrentHashMap<>();

    private record Ending(
            CallOutcome.Result result, Refusal.@Nullable Reason reason, CallOutcome.@Nullable FallbackCause fallback) {}

    private record Dimension(AtomicReference<ScopeObserver.LiveLimit> source, List<Meter> meters) {}

    ScopeMeters(MeterRegistry registry, Scope scope) {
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

    private Counter counter(String name, String description, String... more) {
        return Counter.builder(name)
                .description(description)
                .tags(tags)
                .tags(more)
                .register(registry);
    }

    void limits(List<ScopeObserver.LiveLimit> limits) {
        Set<String> gone = new HashSet<>(dimensions.keySet());
        for (ScopeObserver.LiveLimit limit : limits) {
            gone.remove(limit.label());
            dimensions
                    .computeIfAbsent(limit.label(), label -> dimension(limit))
                    .source
                    .set(limit);
        }
        gone.forEach(label -> requireNonNull(dimensions.remove(label)).meters.forEach(registry::remove));
    }

    private Dimension dimension(ScopeObserver.LiveLimit limit) {
        AtomicReference<ScopeObserver.LiveLimit> source = new AtomicReference<>(limit);
        Tags own = tags.and("dimension", limit.label());
        return new Dimension(
                source,
                List.of(
                        Gauge.builder(
                                        "ratelimit.limit",
                                        () -> requireNonNull(source.get())
                                                .limit()
                                                .getAsDouble())
                                .description("What one window allows")
                                .tags(own)
                                .register(registry),
                        Gauge.builder(
                                        "ratelimit.remaining",
                                        () -> requireNonNull(source.get())
                                                .remaining()
                                                .getAsDouble())
                                .description("What is left of a limit")
                                .tags(own)
                                .register(registry)));
    }

    void remove() {
        limits(List.of());
        Stream.of(waits, attempts, outcomes, tokens)
                .flatMap(meters -> meters.values().stream())
                .forEach(registry::remove);
    }
}
