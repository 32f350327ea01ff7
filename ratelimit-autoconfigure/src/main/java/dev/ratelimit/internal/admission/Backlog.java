package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Priority;
import dev.ratelimit.internal.budget.Moment;
import java.util.Arrays;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeSet;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Every call that waits, in any scope: holds the bounds on their number and size, and finds them by key and deadline. */
final class Backlog {

    /** A waiting call holds its client's own objects and ours, measured with WebClient and Boot's observations. */
    private static final int CALL_BYTES = 8192;

    /** And the caller's body as well as our copy. */
    private static final int COPIES = 2;

    private static final Comparator<Waiter> ARRIVAL =
            Comparator.<Waiter>comparingLong(waiter -> waiter.request().call());

    private final Map<Priority, NavigableSet<Waiter>> byPriority = new EnumMap<>(Priority.class);
    private final NavigableSet<Waiter> byDeadline = new TreeSet<>(
            Comparator.<Waiter, Moment>comparing(waiter -> waiter.terms().deadline())
                    .thenComparing(ARRIVAL));
    private final Map<List<String>, Waiter> byKey = new HashMap<>();
    private final AdmissionSettings settings;
    private final Map<String, Integer> byTenant = new HashMap<>();

    /** The calls that their tenant's caps hold, by tenant, and the same sets with the largest last. */
    private final Map<String, NavigableSet<Waiter>> capped = new HashMap<>();

    private final NavigableSet<NavigableSet<Waiter>> cappedBySize =
            new TreeSet<>(Comparator.<NavigableSet<Waiter>>comparingInt(NavigableSet::size)
                    .thenComparing(NavigableSet::first, ARRIVAL));
    private long bytes;

    Backlog(AdmissionSettings settings) {
        this.settings = settings;
        Arrays.stream(Priority.values()).forEach(priority -> byPriority.put(priority, new TreeSet<>(ARRIVAL)));
    }

    void add(Waiter waiter) {
        Request.Terms terms = waiter.terms();
        byDeadline.add(waiter);
        of(terms.priority()).add(waiter);
        bytes += terms.bytes();
        count(waiter, 1);
        if (terms.key() != null) {
            byKey.put(List.of(terms.tenant(), terms.key()), waiter);
        }
    }

    void remove(Waiter waiter) {
        Request.Terms terms = waiter.terms();
        if (byDeadline.remove(waiter)) {
            of(terms.priority()).remove(waiter);
            bytes -= terms.bytes();
            count(waiter, -1);
            if (isHeldByCap(waiter)) {
                changeCapped(terms.tenant(), calls -> calls.remove(waiter));
            }
            if (terms.key() != null) {
                byKey.remove(List.of(terms.tenant(), terms.key()), waiter);
            }
        }
    }

    private void count(Waiter waiter, int change) {
        if (!waiter.terms().tenant().isEmpty()) {
            byTenant.merge(
                    waiter.terms().tenant(), change, (before, more) -> before + more == 0 ? null : before + more);
        }
    }

    void heldByCap(Waiter waiter) {
        changeCapped(waiter.terms().tenant(), calls -> calls.add(waiter));
    }

    boolean isHeldByCap(Waiter waiter) {
        NavigableSet<Waiter> calls = capped.get(waiter.terms().tenant());
        return calls != null && calls.contains(waiter);
    }

    private void changeCapped(String tenant, Consumer<NavigableSet<Waiter>> change) {
        NavigableSet<Waiter> calls = capped.computeIfAbsent(tenant, name -> new TreeSet<>(ARRIVAL));
        if (!calls.isEmpty()) {
            cappedBySize.remove(calls);
        }
        change.accept(calls);
        if (calls.isEmpty()) {
            capped.remove(tenant);
        } else {
            cappedBySize.add(calls);
        }
    }

    int waiting(String tenant) {
        return byTenant.getOrDefault(tenant, 0);
    }

    int heldByCap(String tenant) {
        return capped.containsKey(tenant) ? capped.get(tenant).size() : 0;
    }

    /** The calls that wait, by tenant. */
    Map<String, Integer> tenants() {
        return new HashMap<>(byTenant);
    }

    /** The fullest of the bounds; above 1, a call has to leave. */
    double usage() {
        double heap = COPIES * (double) bytes + CALL_BYTES * (double) byDeadline.size();
        return Math.max(
                (double) byDeadline.size() / settings.maxCalls(),
                Math.max((double) bytes / settings.maxBytes(), heap / settings.maxHeap()));
    }

    /**
     * Who gives way to a newcomer: the newest call of the tenant whose caps hold most, or else that of the lowest priority
     * below its own, or else the newcomer itself.
     */
    Waiter givesWayTo(Waiter newcomer) {
        Request.Terms terms = newcomer.terms();
        boolean couldFit = terms.bytes() <= Math.min(settings.maxBytes(), settings.maxHeap() / COPIES);
        if (couldFit && !cappedBySize.isEmpty()) {
            return cappedBySize.last().last();
        }
        for (int rank = Priority.values().length - 1;
                couldFit && rank > terms.priority().ordinal();
                rank--) {
            if (!of(Priority.values()[rank]).isEmpty()) {
                return of(Priority.values()[rank]).last();
            }
        }
        return newcomer;
    }

    @Nullable
    Waiter find(String tenant, @Nullable String key) {
        return key == null ? null : byKey.get(List.of(tenant, key));
    }

    /** The call whose deadline comes first. */
    @Nullable
    Waiter mostPressed() {
        return byDeadline.isEmpty() ? null : byDeadline.first();
    }

    List<Waiter> all() {
        return List.copyOf(byDeadline);
    }

    int depth(Priority priority) {
        return of(priority).size();
    }

    double age(Priority priority, Moment now) {
        return of(priority).isEmpty() ? 0 : now.since(of(priority).first().since());
    }

    private NavigableSet<Waiter> of(Priority priority) {
        return requireNonNull(byPriority.get(priority));
    }
}
