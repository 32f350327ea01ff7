package dev.ratelimit.internal.redis;

import dev.ratelimit.Scope;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.PauseRule;
import dev.ratelimit.internal.usage.UsageStore;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.DoubleSupplier;
import org.jspecify.annotations.Nullable;
import org.springframework.context.SmartLifecycle;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

/**
 * Shares budgets, pauses and slots through Redis.
 *
 * <p>Instances share facts: what each limit is, what is left of it, who is running, and whether calls are paused. How a
 * limit was learned stays with the instance that learned it. One script decides a batch of bookings atomically.
 */
public final class RedisStore implements BudgetStore, UsageStore, SmartLifecycle {

    private static final double FIRST_CONTACT_SECONDS = 3;
    private static final double PROBE_SECONDS = 1;

    private final DoubleSupplier random;
    private final Link link;
    private final SharedPauses pauses;

    private final Set<RedisLedger> ledgers = ConcurrentHashMap.newKeySet();
    private final AtomicLong opened = new AtomicLong();
    private volatile boolean running;
    private volatile Moment renewedAt = Moment.LONG_AGO;
    private volatile Runnable cancelBeat = () -> {};

    public RedisStore(LettuceConnectionFactory factory, RedisSettings settings, Ticker ticker, DoubleSupplier random) {
        this.link = new Link(factory, settings, ticker);
        this.random = random;
        this.pauses = new SharedPauses(link);
    }

    @Override
    public Ledger open(Scope scope, List<String> path, Local local) {
        RedisLedger ledger =
                new RedisLedger(link, scope, path, local, random, opened.incrementAndGet(), ledgers::remove);
        ledgers.add(ledger);
        return ledger;
    }

    @Override
    public boolean degraded() {
        return !link.isUp();
    }

    @Override
    public void share(PauseRule pause) {
        pauses.share(pause);
    }

    @Override
    public void onPauses(Consumer<PauseRule> listener) {
        pauses.onPauses(listener);
    }

    @Override
    public void exchange(Report report, Consumer<@Nullable Totals> answer) {
        if (degraded()) {
            link.ticker.dispatch(() -> answer.accept(null));
            return;
        }
        link.exchange(
                Link.USAGE,
                UsageDocuments.keys(link.settings, report.tenant()),
                UsageDocuments.write(report, link.request()),
                reply -> answer.accept(reply == null ? null : UsageDocuments.read(reply)));
    }

    @Override
    public int shares() {
        return degraded() ? Math.max(2, link.instances()) : 1;
    }

    @Override
    public double renewSeconds() {
        return link.settings.lease() / 5;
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
            cancelBeat = link.ticker.schedule(Math.min(PROBE_SECONDS, renewSeconds()), () -> {
                Moment now = link.ticker.moment();
                if (now.since(renewedAt) >= renewSeconds() || degraded()) {
                    renewedAt = now;
                    // After an outage, Redis hears at once what was used and which calls have ended.
                    link.rollCall(link.settings.timeout()).subscribe(null, null, () -> {
                        ledgers.forEach(RedisLedger::upkeep);
                        pauses.exchange();
                    });
                }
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
