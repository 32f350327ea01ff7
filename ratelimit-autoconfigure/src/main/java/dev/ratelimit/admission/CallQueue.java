package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** The order of one scope's calls: priority, then turns between tenants, then arrival. */
final class CallQueue {

    /** A lower priority gets its turn once this many times its own size has passed it. */
    private static final int PASSES = 9;

    private static final Priority[] PRIORITIES = Priority.values();
    private static final Comparator<Ticket> ORDER =
            Comparator.<Ticket>comparingLong(ticket -> ticket.round).thenComparingLong(Ticket::sequence);

    private static final class Tenant {
        int waiting;
        long lastRound;
    }

    private static final class Rank {
        final TreeSet<Ticket> tickets = new TreeSet<>(ORDER);
        final Map<String, Tenant> tenants = new HashMap<>();
        long round;
        double tokens;

        int passedCalls;
        double passedTokens;
    }

    private final Rank[] ranks = {new Rank(), new Rank(), new Rank()};

    void add(Ticket ticket) {
        Rank rank = ranks[ticket.priority().ordinal()];
        Waiter waiter = ticket.waiter;
        if (rank.tickets.isEmpty()) {

            rank.tokens = 0;
        }
        Tenant tenant = rank.tenants.computeIfAbsent(waiter.tenant, name -> new Tenant());
        tenant.waiting++;
        // A retry has had its turn already, and goes before those that have not.
        ticket.round = waiter.sentBefore ? 0 : Math.max(rank.round, tenant.lastRound) + 1;
        tenant.lastRound = Math.max(tenant.lastRound, ticket.round);
        rank.tokens += waiter.demand.input();
        rank.tickets.add(ticket);
    }

    void remove(Ticket ticket) {
        Rank rank = ranks[ticket.priority().ordinal()];
        rank.tickets.remove(ticket);
        rank.tokens -= ticket.waiter.demand.input();
        rank.tenants.computeIfPresent(ticket.waiter.tenant, (name, tenant) -> --tenant.waiting == 0 ? null : tenant);
    }

    void served(Ticket ticket) {
        Rank own = ranks[ticket.priority().ordinal()];
        own.round = Math.max(own.round, ticket.round);
        own.passedCalls = 0;
        own.passedTokens = 0;
        for (int i = ticket.priority().ordinal() + 1; i < ranks.length; i++) {
            if (!ranks[i].tickets.isEmpty()) {
                ranks[i].passedCalls = Math.min(PASSES, ranks[i].passedCalls + 1);
                ranks[i].passedTokens += ticket.waiter.demand.input();
            }
        }
    }

    /** The next ticket among the first {@code priorities} ranks. */
    @Nullable
    Ticket next(int priorities) {
        Ticket next = null;
        for (int i = 0; i < priorities; i++) {
            Ticket head = head(ranks[i]);
            boolean overdue = head != null
                    && ranks[i].passedCalls >= PASSES
                    && ranks[i].passedTokens >= PASSES * head.waiter.demand.input();
            next = next == null || overdue ? head : next;
        }
        return next;
    }

    @Nullable
    Ticket head(Priority priority) {
        return head(ranks[priority.ordinal()]);
    }

    private static @Nullable Ticket head(Rank rank) {
        if (!rank.tickets.isEmpty()) {
            for (Ticket ticket : rank.tickets) {
                if (ticket.waiter.claimed == null) {
                    return ticket;
                }
            }
        }
        return null;
    }

    /** The calls that a newcomer would wait behind, as a count and an average size. */
    record Ahead(double calls, double meanTokens) {}

    Ahead ahead(Priority priority, String tenant) {
        double calls = 0;
        double tokens = 0;
        for (int i = 0; i <= priority.ordinal(); i++) {
            Rank rank = ranks[i];
            Tenant own = rank.tenants.get(tenant);
            double all = rank.tickets.size();
            // Among several tenants, only its own calls and one of each other tenant are sure to go first.
            double passing = i < priority.ordinal() || rank.tenants.isEmpty()
                    ? all
                    : own == null ? rank.tenants.size() : own.waiting + rank.tenants.size() - 1.0;
            calls += passing;
            tokens += all == 0 ? 0 : rank.tokens * passing / all;
        }
        return new Ahead(calls, calls == 0 ? 0 : tokens / calls);
    }

    int size(Priority priority) {
        return ranks[priority.ordinal()].tickets.size();
    }

    List<Ticket> tickets(Priority priority) {
        return List.copyOf(ranks[priority.ordinal()].tickets);
    }

    boolean isEmpty() {
        for (Priority priority : PRIORITIES) {
            if (size(priority) > 0) {
                return false;
            }
        }
        return true;
    }
}
