package dev.ratelimit.support;

import dev.ratelimit.internal.admission.Ticker;
import java.time.Clock;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Queue;
import java.util.TreeSet;
import java.util.function.BooleanSupplier;

/** Time that moves only when a test says so. */
public final class VirtualTicker implements Ticker {

    /** Seventeen seconds into a clock minute. */
    public static final Instant START = Instant.parse("2027-03-01T10:00:17Z");

    private record Task(double at, long order, Runnable action) {}

    private final TreeSet<Task> tasks =
            new TreeSet<>(Comparator.comparingDouble(Task::at).thenComparingLong(Task::order));
    private final Queue<Runnable> dispatched = new ArrayDeque<>();
    private double now;
    private long order;

    @Override
    public double now() {
        return now;
    }

    public double epochSeconds() {
        return START.getEpochSecond() + now;
    }

    @Override
    public Clock clock() {
        return new Clock() {
            @Override
            public ZoneId getZone() {
                return ZoneOffset.UTC;
            }

            @Override
            public Clock withZone(ZoneId zone) {
                return this;
            }

            @Override
            public Instant instant() {
                return START.plus(Ticker.duration(now));
            }
        };
    }

    @Override
    public Runnable schedule(double seconds, Runnable action) {
        Task task = new Task(now + Math.max(0, seconds), order++, action);
        tasks.add(task);
        return () -> tasks.remove(task);
    }

    public void advance(double seconds) {
        double end = now + seconds;
        runWhile(() -> true, end);
        now = end;
    }

    /** Runs timers while the condition holds, up to a time. */
    public void runWhile(BooleanSupplier condition, double end) {
        while (condition.getAsBoolean() && !tasks.isEmpty() && tasks.first().at <= end) {
            Task task = tasks.pollFirst();
            now = task.at;
            task.action.run();
        }
    }

    public int timers() {
        return tasks.size();
    }

    /** At once and in order, so that a test sees the effect of what it has just done. */
    @Override
    public void dispatch(Runnable task) {
        dispatched.add(task);
        if (dispatched.size() == 1) {
            for (; !dispatched.isEmpty(); dispatched.remove()) {
                dispatched.element().run();
            }
        }
    }
}
