package dev.ratelimit.redis;

import dev.ratelimit.Scope;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.BudgetStore;
import dev.ratelimit.budget.Claim;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Pause;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** One scope's traffic with Redis. Releases and news ride on the next claim where one comes soon enough. */
final class RedisLedger implements BudgetStore.Ledger {

    private static final double RIDE_SECONDS = 0.1;
    private static final double SLOT_RETRY_SECONDS = 0.025;
    private static final double LONGEST_JITTER_SECONDS = 10;
    private static final double KEEP_SECONDS = 3600;

    final Executor guard;
    private final RedisStore store;
    private final Link link;
    private final List<Budget> path;
    private final List<Replica> replicas;
    private final List<String> keys = new ArrayList<>();
    private final Map<Claim, String> leases = new HashMap<>();
    private final List<String> released = new ArrayList<>();
    private final String name;
    private long claims;
    private boolean news;
    private boolean flushing;
    private int elsewhere;
    /** Read outside the lock, to pass over ledgers that need no upkeep. */
    volatile boolean active;

    RedisLedger(
            RedisStore store,
            Link link,
            Scope scope,
            List<Budget> path,
            List<Replica> replicas,
            Executor guard,
            long number) {
        this.store = store;
        this.link = link;
        this.path = path;
        this.replicas = replicas;
        this.guard = guard;
        this.name = link.instance + ":" + number;
        // One decision's keys share a hash slot: the account's, or the provider's if that has limits of its own.
        String tag = path.size() > 2 ? scope.provider() : scope.provider() + "/" + scope.account();
        for (Budget budget : path) {
            String key = link.settings.prefix() + ":v1:{" + tag + "}:" + budget.name();
            keys.add(key + "#budget");
            keys.add(key + "#slots");
        }
    }

    @Override
    public void take(Claim claim, double now) {
        active = true;
        leases.put(claim, name + ":" + ++claims);
        if (link.isUp()) {
            exchange(claim, false, now);
        } else {
            takeLocally(claim);
        }
    }

    private void takeLocally(Claim claim) {
        replicas.forEach(Replica::detach);
        elsewhere = 0;
        claim.takeFrom(path, link.ticker.now());
    }

    @Override
    public void release(Claim claim) {
        String lease = leases.remove(claim);
        if (lease != null && link.isUp()) {
            released.add(lease);
            publish();
        }
    }

    @Override
    public void publish() {
        news = true;
        active = true;
        double now = link.ticker.now();
        boolean urgent = replicas.stream()
                .anyMatch(replica -> replica.isUrgentNews() || replica.budget.slotCap(now) < Integer.MAX_VALUE);
        if (urgent || !flushing) {
            flushing |= !urgent;
            link.ticker.schedule(
                    urgent ? 0 : RIDE_SECONDS,
                    () -> guard.execute(() -> {
                        flushing &= urgent;
                        if (news && link.isUp()) {
                            exchange(null, false, link.ticker.now());
                        }
                    }));
        }
    }

    @Override
    public void reset() {
        replicas.get(0).reset();
    }

    /** Renews leases, and looks whether a pause has been lifted elsewhere. */
    void upkeep() {
        double now = link.ticker.now();
        active = news
                || !leases.isEmpty()
                || path.stream().anyMatch(budget -> budget.pause().remaining(now) > 0);
        if (active && link.isUp()) {
            exchange(null, true, now);
        }
    }

    private void exchange(@Nullable Claim claim, boolean renew, double now) {
        news = false;
        double keep = KEEP_SECONDS;
        ObjectNode request = Link.JSON
                .createObjectNode()
                .put("waiter", name)
                .put("leaseMs", Math.round(link.settings.lease() * 1000));
        ArrayNode budgets = request.putArray("budgets");
        for (Replica replica : replicas) {
            replica.write(budgets.addObject(), claim, now);
            keep = Math.max(keep, replica.budget.pause().remaining(now));
            for (Limit limit : replica.budget.limits()) {
                keep = Math.max(keep, limit.window());
            }
        }
        request.put("keepMs", Math.round(keep * 1000));
        released.forEach(request.putArray("release")::add);
        released.clear();
        ArrayNode renewed = request.putArray("renew");
        if (renew) {
            leases.entrySet().stream()
                    .filter(lease -> lease.getKey().receipt() != null)
                    .map(Map.Entry::getValue)
                    .forEach(renewed::add);
        }
        if (claim != null) {
            // A command that the client queued through an outage must not take budget long after its call has gone.
            ObjectNode take = request.putObject("take")
                    .put("lease", leases.get(claim))
                    .put("urgent", claim.urgent())
                    .put("notAfter", Math.round((now + link.offset() + link.settings.timeout()) * 1000));
            Arrays.stream(claim.cost()).forEach(take.putArray("cost")::add);
        }
        link.exchange(keys, request, reply -> guard.execute(() -> answered(claim, request, reply)));
    }

    private void answered(@Nullable Claim claim, ObjectNode request, @Nullable JsonNode reply) {
        if (reply == null || !read(request, reply)) {
            replicas.forEach(Replica::detach);
            if (claim != null) {
                takeLocally(claim);
            }
            return;
        }
        double now = link.ticker.now();
        String verdict = reply.path("verdict").asString("");
        if (claim != null && verdict.equals("granted")) {
            claim.bookedIn(path, now);
        } else if (claim != null) {
            leases.remove(claim);
            claim.deny(now + retryIn(verdict, claim, now));
        }
        if ((claim == null && verdict.equals("stale")) || replicas.stream().anyMatch(Replica::isUrgentNews)) {
            publish();
        }
        elsewhere = Math.max(0, replicas.get(0).leases - leases.size() - released.size());
    }

    private boolean read(ObjectNode request, JsonNode reply) {
        try {
            for (int i = 0; i < replicas.size(); i++) {
                replicas.get(i)
                        .read(
                                reply.path("budgets").path(i),
                                request.path("budgets").path(i));
            }
            return true;
        } catch (RuntimeException unreadable) {
            link.down(unreadable);
            return false;
        }
    }

    private double retryIn(String verdict, Claim claim, double now) {
        if (verdict.equals("slots")) {
            return SLOT_RETRY_SECONDS;
        }
        double wait = 0;
        for (Budget budget : path) {
            Budget.Delay delay =
                    verdict.equals("budget") ? budget.delay(claim.cost(), claim.urgent(), false, now) : null;
            if (delay != null) {
                // Spread over one turn of every instance, so that they do not all ask for the same permit.
                double turn = Math.min(LONGEST_JITTER_SECONDS, link.instances() * budget.refillSeconds(claim.cost()));
                wait = Math.max(
                        wait, Math.min(Pause.LONGEST_SECONDS, delay.seconds()) + store.random.getAsDouble() * turn / 2);
            }
        }
        return wait;
    }

    @Override
    public int runningElsewhere() {
        return elsewhere;
    }

    @Override
    public void close() {
        store.closed(this, replicas);
    }
}
