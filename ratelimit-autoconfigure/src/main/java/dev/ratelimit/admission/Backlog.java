package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Every call that waits, in any scope: holds the bounds on their number and bytes, and finds them by key. */
final class Backlog {

    private final List<TreeSet<Waiter>> byPriority = Stream.generate(
                    () -> new TreeSet<Waiter>(Comparator.comparingLong(waiter -> waiter.sequence)))
            .limit(Priority.values().length)
            .toList();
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
        for (int i = byPriority.size() - 1; i > waiter.priority.ordinal() && waiter.bytes <= settings.maxBytes(); i--) {
            if (!byPriority.get(i).isEmpty()) {
                return byPriority.get(i).last();
            }
        }
        return null;
    }

    void add(Waiter waiter) {
        waiter.counted = true;
        calls++;
        bytes += waiter.bytes;
        byPriority.get(waiter.priority.ordinal()).add(waiter);
        if (waiter.key != null) {
            byKey.put(List.of(waiter.tenant, waiter.key), waiter);
        }
    }

    void remove(Waiter waiter) {
        if (waiter.counted) {
            waiter.counted = false;
            calls--;
            bytes -= waiter.bytes;
            byPriority.get(waiter.priority.ordinal()).remove(waiter);
            if (waiter.key != null) {
                byKey.remove(List.of(waiter.tenant, waiter.key), waiter);
            }
        }
    }

    @Nullable
    Waiter find(String tenant, @Nullable String key) {
        return key == null ? null : byKey.get(List.of(tenant, key));
    }

    List<Waiter> all() {
        return byPriority.stream().flatMap(Set::stream).toList();
    }

    int depth(Priority priority) {
        return byPriority.get(priority.ordinal()).size();
    }

    double age(Priority priority, double now) {
        return depth(priority) == 0
                ? 0
                : now - byPriority.get(priority.ordinal()).first().waitingSince;
    }

    double usage() {
        return Math.max((double) calls / settings.maxCalls(), (double) bytes / settings.maxBytes());
    }
}
