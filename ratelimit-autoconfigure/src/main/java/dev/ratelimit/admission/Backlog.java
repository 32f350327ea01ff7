package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Every call that waits, in any scope: holds the bounds on their number and bytes, and finds them by key. */
final class Backlog {

    /** The calls of one priority in the order in which they began to wait, linked through themselves. */
    private static final class Line {
        @Nullable
        Waiter first;

        @Nullable
        Waiter last;

        /** Read without the lock too. */
        final AtomicInteger size = new AtomicInteger();
    }

    private final Line[] lines = {new Line(), new Line(), new Line()};
    private final Map<List<String>, Waiter> byKey = new HashMap<>();
    private final AdmissionSettings settings;
    private int calls;
    private long bytes;

    Backlog(AdmissionSettings settings) {
        this.settings = settings;
    }

    boolean fits(Waiter waiter) {
        return calls < settings.maxCalls() && bytes + waiter.bytes <= settings.maxBytes();
    }

    /** The newest call of the lowest priority below this one, which gives way when the queue is full. */
    @Nullable
    Waiter lesserThan(Waiter waiter) {
        for (int i = lines.length - 1; i > waiter.priority.ordinal() && waiter.bytes <= settings.maxBytes(); i--) {
            Waiter newest = lines[i].last;
            // A retry joins the line anew, but keeps its place.
            while (newest != null && newest.sentBefore && newest.earlier != null) {
                newest = newest.earlier;
            }
            if (newest != null) {
                return newest;
            }
        }
        return null;
    }

    void add(Waiter waiter) {
        waiter.counted = true;
        calls++;
        bytes += waiter.bytes;
        Line line = lines[waiter.priority.ordinal()];
        line.size.incrementAndGet();
        waiter.earlier = line.last;
        if (line.last == null) {
            line.first = waiter;
        } else {
            line.last.later = waiter;
        }
        line.last = waiter;
        if (waiter.key != null) {
            byKey.put(List.of(waiter.tenant, waiter.key), waiter);
        }
    }

    void remove(Waiter waiter) {
        if (waiter.counted) {
            waiter.counted = false;
            calls--;
            bytes -= waiter.bytes;
            unlink(waiter, lines[waiter.priority.ordinal()]);
            if (waiter.key != null) {
                byKey.remove(List.of(waiter.tenant, waiter.key), waiter);
            }
        }
    }

    private static void unlink(Waiter waiter, Line line) {
        line.size.decrementAndGet();
        if (waiter.earlier == null) {
            line.first = waiter.later;
        } else {
            waiter.earlier.later = waiter.later;
        }
        if (waiter.later == null) {
            line.last = waiter.earlier;
        } else {
            waiter.later.earlier = waiter.earlier;
        }
        waiter.earlier = null;
        waiter.later = null;
    }

    @Nullable
    Waiter find(String tenant, @Nullable String key) {
        return key == null ? null : byKey.get(List.of(tenant, key));
    }

    List<Waiter> all() {
        return Arrays.stream(lines)
                .flatMap(line -> Stream.iterate(line.first, Objects::nonNull, waiter -> waiter.later))
                .toList();
    }

    int depth(Priority priority) {
        return lines[priority.ordinal()].size.get();
    }

    double age(Priority priority, double now) {
        Waiter first = lines[priority.ordinal()].first;
        return first == null ? 0 : now - first.waitingSince;
    }

    double usage() {
        return Math.max((double) calls / settings.maxCalls(), (double) bytes / settings.maxBytes());
    }
}
