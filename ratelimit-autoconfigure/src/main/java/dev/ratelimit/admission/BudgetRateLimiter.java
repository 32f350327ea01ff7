package dev.ratelimit.admission;

import dev.ratelimit.budget.Limit;
import io.github.resilience4j.ratelimiter.RateLimiter;
import io.github.resilience4j.ratelimiter.RateLimiterConfig;
import io.github.resilience4j.ratelimiter.event.RateLimiterOnFailureEvent;
import io.github.resilience4j.ratelimiter.event.RateLimiterOnSuccessEvent;
import io.github.resilience4j.ratelimiter.internal.RateLimiterEventProcessor;
import java.time.Duration;
import java.util.Map;

/** One limit as a Resilience4j rate limiter. Its permits are the budget's own, and it never waits. */
final class BudgetRateLimiter implements RateLimiter, RateLimiter.Metrics {

    private final Admission admission;
    private final Tier tier;
    private final Limit limit;
    private final String name;
    private final RateLimiterEventProcessor events = new RateLimiterEventProcessor();

    BudgetRateLimiter(Admission admission, Tier tier, Limit limit) {
        this.admission = admission;
        this.tier = tier;
        this.limit = limit;
        this.name = "ratelimit:" + tier.budget.name() + ":" + ScopeView.label(limit);
    }

    /** Admission has taken this cost. */
    void taken(double[] cost) {
        if (events.hasConsumers()) {
            int permits = (int) Math.ceil(cost[limit.unit().ordinal()]);
            admission.afterwards(() -> events.consumeEvent(new RateLimiterOnSuccessEvent(name, permits)));
        }
    }

    @Override
    public boolean acquirePermission(int permits) {
        boolean permitted = permits > 0
                && admission.read(() -> {
                    boolean fits =
                            tier.budget.pause().remaining(admission.now) == 0 && limit.level(admission.now) >= permits;
                    if (fits) {
                        tier.budget.spend(limit.unit(), permits, admission.now);
                    }
                    return fits;
                });
        events.consumeEvent(
                permitted
                        ? new RateLimiterOnSuccessEvent(name, permits)
                        : new RateLimiterOnFailureEvent(name, permits));
        return permitted;
    }

    @Override
    public long reservePermission(int permits) {
        return acquirePermission(permits) ? 0 : -1;
    }

    @Override
    public void drainPermissions() {
        admission.locked(() -> tier.budget.spend(limit.unit(), Math.max(0, limit.level(admission.now)), admission.now));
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
        return admission.read(() -> RateLimiterConfig.custom()
                .limitForPeriod((int) Math.max(1, limit.limit()))
                .limitRefreshPeriod(Ticker.duration(limit.window()))
                .timeoutDuration(Duration.ZERO)
                .build());
    }

    @Override
    public int getNumberOfWaitingThreads() {
        return admission.read(
                () -> tier.waiting.stream().mapToInt(lane -> lane.room.size()).sum());
    }

    @Override
    public int getAvailablePermissions() {
        return admission.read(() -> (int) Math.floor(limit.level(admission.now)));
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
