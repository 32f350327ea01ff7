package dev.ratelimit.internal.batch;

import dev.ratelimit.Batch;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import java.time.Clock;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;

/** Gauges of the batches of each name: of those that run, or else of the last one. */
final class BatchMeters {
    private static final int MOST_NAMES = 100;

    private final MeterRegistry registry;
    private final Function<String, List<Batch.Progress>> batches;
    private final Clock clock;
    private final Set<String> names = ConcurrentHashMap.newKeySet();

    BatchMeters(MeterRegistry registry, Function<String, List<Batch.Progress>> batches, Clock clock) {
        this.registry = registry;
        this.batches = batches;
        this.clock = clock;
    }

    void add(String name) {
        if (names.size() < MOST_NAMES && names.add(name)) {
            gauge(name, "done", "Items that have succeeded", Batch.Progress::done);
            gauge(name, "failed", "Items that have failed", Batch.Progress::failed);
            gauge(name, "running", "Items that run", Batch.Progress::running);
            gauge(name, "rate", "Items that end in a second", Batch.Progress::perSecond);
            gauge(name, "tokens", "Tokens used", Batch.Progress::tokens);
            gauge(
                    name,
                    "cost",
                    "Money spent",
                    batch -> batch.cost() == null ? Double.NaN : batch.cost().doubleValue());
            gauge(
                    name,
                    "remaining.seconds",
                    "Time until the expected end",
                    batch -> batch.expectedEnd() == null
                            ? Double.NaN
                            : (double) Duration.between(clock.instant(), batch.expectedEnd())
                                    .toSeconds());
        }
    }

    private void gauge(String name, String figure, String description, ToDoubleFunction<Batch.Progress> value) {
        Gauge.builder("ratelimit.batch." + figure, () -> {
                    List<Batch.Progress> named = batches.apply(name);
                    List<Batch.Progress> running = named.stream()
                            .filter(batch -> batch.state() == Batch.State.RUNNING)
                            .toList();
                    return (running.isEmpty() ? named.reversed().stream().limit(1) : running.stream())
                            .mapToDouble(value)
                            .sum();
                })
                .description(description)
                .tag("batch", name)
                .register(registry);
    }
}
