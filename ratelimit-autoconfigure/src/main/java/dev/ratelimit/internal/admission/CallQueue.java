package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Priority;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.learning.TokenCosts;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** The order of the calls in one queue: priority, then turns between tenants, then arrival. */
final class CallQueue {

    /** A lower priority gets its turn once this many times its own size has passed it. */
    private static final int PASSES = 9;

    private static final int COUNTED = 64;

    /** A place, the tenant's turn that it was given, and the queue's clock when it joined. */
    record Entry(Waiter.Place place, long round, CauseClock clock) {

        Request.Terms terms() {
            return place.waiter().terms();
        }
    }

    /** Calls as a count and an average size. */
    record Load(double calls, double meanTokens) {

        static final Load NONE = new Load(0, 0);

        /** If they are like this demand in all but their size. */
        Cost cost(TokenCosts costs, Demand like) {
            return calls == 0
                    ? Cost.NONE
                    : costs.estimate(like.withInput(meanTokens)).times(calls);
        }
    }

    private static final Comparator<Entry> ORDER = Comparator.comparingLong(Entry::round)
            .thenComparingLong(entry -> entry.place.waiter().request().call());

    private static final class Tenant {
        int waiting;
        long lastRound;
    }

    private static final class Rank {
        final NavigableSet<Entry> entries = new TreeSet<>(ORDER);
        final Map<String, Tenant> tenants = new HashMap<>(2);
        long round;
        double tokens;
        int passedCalls;
        double passedTokens;
    }

    /** Only ranks that have calls. */
    private final Map<Priority, Rank> ranks = new EnumMap<>(Priority.class);

    private final Map<Waiter.Place, Entry> entries = new HashMap<>(2);

    /** With {@code back}, the call had reached the head before and keeps that place. */
    void add(Waiter.Place place, CauseClock clock, boolean back) {
        Request request = place.waiter().request();
        Rank rank = ranks.computeIfAbsent(request.terms().priority(), priority -> new Rank());
        Tenant tenant = rank.tenants.computeIfAbsent(request.terms().tenant(), name -> new Tenant());
        tenant.waiting++;
        // Retries have had their turn. Those with most attempts to spare go first, since the first may be a probe.
        long round = request.attempts() > 0 || back ? request.attempts() : Math.max(rank.round, tenant.lastRound) + 1;
        tenant.lastRound = Math.max(tenant.lastRound, round);
        rank.tokens += request.terms().demand().input();
        Entry entry = new Entry(place, round, clock);
        rank.entries.add(entry);
        entries.put(place, entry);
    }

    /** Null if it was not here. With {@code served} it leaves to be sent, and has passed the lower priorities. */
    @Nullable
    Entry remove(Waiter.Place place, boolean served) {
        Entry entry = entries.remove(place);
        if (entry == null) {
            return null;
        }
        Request.Terms terms = entry.terms();
        Rank own = requireNonNull(ranks.get(terms.priority()));
        own.entries.remove(entry);
        own.tokens -= terms.demand().input();
        own.tenants.computeIfPresent(terms.tenant(), (name, tenant) -> --tenant.waiting == 0 ? null : tenant);
        if (own.entries.isEmpty()) {
            ranks.remove(terms.priority());
        }
        if (served) {
            own.round = Math.max(own.round, entry.round);
            ranks.forEach((priority, rank) -> {
                int order = priority.compareTo(terms.priority());
                rank.passedCalls = order > 0 ? rank.passedCalls + 1 : order == 0 ? 0 : rank.passedCalls;
                rank.passedTokens =
                        order > 0 ? rank.passedTokens + terms.demand().input() : order == 0 ? 0 : rank.passedTokens;
            });
        }
        return entry;
    }

    Waiter.@Nullable Place head() {
        Entry next = null;
        for (Rank rank : ranks.values()) {
            Entry first = rank.entries.first();
            boolean overdue = rank.passedCalls >= PASSES
                    && rank.passedTokens >= PASSES * first.terms().demand().input();
            next = next == null || overdue ? first : next;
        }
        return next == null ? null : next.place;
    }

    /** The calls that a newcomer would wait behind. */
    Load ahead(Priority priority, String tenant) {
        double calls = 0;
        double tokens = 0;
        for (Map.Entry<Priority, Rank> each : ranks.entrySet()) {
            Rank rank = each.getValue();
            Tenant own = rank.tenants.get(tenant);
            int order = each.getKey().compareTo(priority);
            // Among several tenants, only its own calls and one of each other tenant are sure to go first.
            double passing = order > 0
                    ? 0
                    : order < 0
                            ? rank.entries.size()
                            : own == null ? rank.tenants.size() : own.waiting + rank.tenants.size() - 1.0;
            calls += passing;
            tokens += rank.tokens * passing / rank.entries.size();
        }
        return new Load(calls, calls == 0 ? 0 : tokens / calls);
    }

    /** The calls that go before this one. Far back in a long queue, its turn tells that closely enough. */
    Load ahead(Waiter.Place place) {
        Entry entry = requireNonNull(entries.get(place));
        Rank own = requireNonNull(ranks.get(entry.terms().priority()));
        List<Entry> near = own.entries.stream()
                .takeWhile(each -> !each.equals(entry))
                .limit(COUNTED)
                .toList();
        double calls = near.size();
        double tokens =
                near.stream().mapToDouble(each -> each.terms().demand().input()).sum();
        if (near.size() == COUNTED) {
            long from = near.get(COUNTED - 1).round;
            calls += (own.entries.size() - calls) * (entry.round - from) / Math.max(1, own.entries.last().round - from);
            tokens += (calls - COUNTED) * own.tokens / own.entries.size();
        }
        for (Map.Entry<Priority, Rank> higher : ranks.entrySet()) {
            if (higher.getKey().compareTo(entry.terms().priority()) < 0) {
                calls += higher.getValue().entries.size();
                tokens += higher.getValue().tokens;
            }
        }
        return new Load(calls, calls == 0 ? 0 : tokens / calls);
    }

    boolean holds(Waiter.Place place) {
        return entries.containsKey(place);
    }

    /** All calls but the head. */
    Load behind() {
        return entries.size() < 2
                ? Load.NONE
                : new Load(
                        entries.size() - 1,
                        ranks.values().stream().mapToDouble(rank -> rank.tokens).sum() / entries.size());
    }

    int size() {
        return entries.size();
    }

    int size(Priority priority) {
        Rank rank = ranks.get(priority);
        return rank == null ? 0 : rank.entries.size();
    }

    /** In the order of their priorities and turns. */
    List<Waiter.Place> all() {
        return ranks.values().stream()
                .flatMap(rank -> rank.entries.stream())
                .map(Entry::place)
                .toList();
    }
}
