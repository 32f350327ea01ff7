package dev.ratelimit.internal.resilience;

import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Moment;
import io.github.resilience4j.ratelimiter.RateLimiter;
import io.github.resilience4j.ratelimiter.RateLimiterConfig;
import io.github.resilience4j.ratelimiter.event.RateLimiterOnFailureEvent;
import io.github.resilience4j.ratelimiter.event.RateLimiterOnSuccessEvent;
import io.github.resilience4j.ratelimiter.internal.RateLimiterEventProcessor;
import java.time.Duration;
import java.util.Comparator;
import java.util.Map;
import java.util.function.BiFunction;

/** All of a budget's limits in one unit, as a Resilience4j rate limiter. It never waits. */
final class BudgetRateLimiter implements RateLimiter, RateLimiter.Metrics {

    private final Budgets budgets;
    private final String budget;
    private final Unit unit;
    private final String name;
    private final RateLimiterEventProcessor events = new RateLimiterEventProcessor();

    BudgetRateLimiter(String name, Budgets budgets, String budget, Unit unit) {
        this.name = name;
        this.budgets = budgets;
        this.budget = budget;
        this.unit = unit;
    }

    @Override
    public boolean acquirePermission(int permits) {
        boolean permitted = permits > 0
                && (Admitting.isUnderWay()
                        || budgets.with(
                                budget,
                                (own, now) -> {
                                    boolean taken = !own.isStopped(now) && own.take(unit, permits, now);
                                    if (taken) {
                                        own.owe(Cost.only(unit, permits));
                                    }
                                    return taken;
                                },
                                true));
        if (events.hasConsumers()) {
            events.consumeEvent(
                    permitted
                            ? new RateLimiterOnSuccessEvent(name, permits)
                            : new RateLimiterOnFailureEvent(name, permits));
        }
        return permitted;
    }

    @Override
    public long reservePermission(int permits) {
        return acquirePermission(permits) ? 0 : -1;
    }

    @Override
    public void drainPermissions() {
        int available = getAvailablePermissions();
        if (available > 0 && available < Integer.MAX_VALUE) {
            acquirePermission(available);
        }
    }

    @Override
    public void changeTimeoutDuration(Duration timeout) {
        throw new UnsupportedOperationException("This limiter never waits; RateLimits.call does");
    }

    @Override
    public void changeLimitForPeriod(int permits) {
        throw new UnsupportedOperationException("This limiter follows the provider and the ratelimit.* properties");
    }

    @Override
    public String getName() {
        return name;
    }

    @Override
    public RateLimiterConfig getRateLimiterConfig() {
        RateLimiterConfig.Builder config = RateLimiterConfig.custom()
                .timeoutDuration(Duration.ZERO)
                .limitForPeriod(Integer.MAX_VALUE)
                .limitRefreshPeriod(Duration.ofMinutes(1));
        return tightest(
                        (known, now) -> config.limitForPeriod((int) Math.max(1, known.perWindow()))
                                .limitRefreshPeriod(
                                        Duration.ofMillis(Math.max(1, (long) (known.windowSeconds() * 1000)))),
                        config)
                .build();
    }

    @Override
    public int getAvailablePermissions() {
        return tightest((known, now) -> (int) Math.floor(known.limit().left(now)), Integer.MAX_VALUE);
    }

    private <T> T tightest(BiFunction<KnownLimit, Moment, T> read, T none) {
        return budgets.with(
                budget,
                (own, now) -> own.limits().stream()
                        .filter(known -> known.unit() == unit)
                        .min(Comparator.comparingDouble(known -> known.limit().left(now)))
                        .map(known -> read.apply(known, now))
                        .orElse(none),
                none);
    }

    @Override
    public int getNumberOfWaitingThreads() {
        return budgets.waiting(budget);
    }

    @Override
    public RateLimiter.Metrics getMetrics() {
        return this;
    }

    @Override
    public Map<String, String> getTags() {
        return Map.of();
    }

    @Override
    public RateLimiter.EventPublisher getEventPublisher() {
        return events;
    }
}
