package dev.ratelimit.redis;

import dev.ratelimit.Scope;
import dev.ratelimit.admission.Ticker;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.BudgetStore;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.DoubleSupplier;
import org.springframework.context.SmartLifecycle;
import org.springframework.data.redis.connection.ReactiveRedisConnectionFactory;

/**
 * Shares budgets, pauses and slots through Redis.
 *
 * <p>Every instance does the arithmetic on its own copy of a budget. One script only adds a cost to counters that
 * stay under ceilings computed here, keeps the newest version of each part, and reports Redis's time. So a decision
 * is one atomic round trip, and never has to be repeated because another instance got in between.
 */
public final class RedisStore implements BudgetStore, SmartLifecycle {

    private static final double FIRST_CONTACT_SECONDS = 3;
    private static final double PROBE_SECONDS = 1;

    final DoubleSupplier random;
    private final Link link;
    private final Map<Budget, Replica> replicas = new HashMap<>();
    private final Set<RedisLedger> ledgers = ConcurrentHashMap.newKeySet();
    private long opened;
    private volatile boolean running;
    private volatile Runnable cancelBeat = () -> {};

    public RedisStore(
            ReactiveRedisConnectionFactory factory, RedisSettings settings, Ticker ticker, DoubleSupplier random) {
        this.link = new Link(factory, settings, ticker);
        this.random = random;
    }

    @Override
    public Ledger open(Scope scope, List<Budget> path, Executor guard) {
        List<Replica> own = path.stream()
                .map(budget -> replicas.computeIfAbsent(budget, key -> new Replica(key, link)))
                .toList();
        own.forEach(replica -> replica.ledgers++);
        RedisLedger ledger = new RedisLedger(this, link, scope, path, own, guard, ++opened);
        ledgers.add(ledger);
        return ledger;
    }

    void closed(RedisLedger ledger, List<Replica> own) {
        ledgers.remove(ledger);
        own.stream().filter(replica -> --replica.ledgers == 0).forEach(replica -> replicas.remove(replica.budget));
    }

    @Override
    public boolean degraded() {
        return !link.isUp();
    }

    /** Round trips for budgets so far. */
    public long trips() {
        return link.trips.sum();
    }

    /** Waits briefly for Redis, so that the first calls are shared too. Without it, the application still starts. */
    @Override
    public void start() {
        running = true;
        link.open();
        CompletableFuture<Void> contact = link.rollCall(FIRST_CONTACT_SECONDS).toFuture();
        contact.copy()
                .completeOnTimeout(null, (long) FIRST_CONTACT_SECONDS, TimeUnit.SECONDS)
                .join();
        scheduleBeat();
    }

    private void scheduleBeat() {
        if (running) {
            cancelBeat = link.ticker.schedule(link.isUp() ? link.settings.lease() / 5 : PROBE_SECONDS, () -> {
                link.rollCall(link.settings.timeout()).subscribe();
                ledgers.stream()
                        .filter(ledger -> ledger.active)
                        .forEach(ledger -> ledger.guard.execute(ledger::upkeep));
                scheduleBeat();
            });
        }
    }

    @Override
    public void stop() {
        running = false;
        cancelBeat.run();
        link.close();
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    /** Just after the connection factory, and so before anything that makes calls. */
    @Override
    public int getPhase() {
        return 1;
    }
}
