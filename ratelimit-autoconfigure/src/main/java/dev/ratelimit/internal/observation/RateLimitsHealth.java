package dev.ratelimit.internal.observation;

import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.budget.BudgetStore;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;

/** Always up: restarting an application cures neither a spent quota nor someone else's outage. */
public final class RateLimitsHealth implements HealthIndicator {

    private final Controls controls;
    private final States states;
    private final BudgetStore store;

    public RateLimitsHealth(Controls controls, CallMetrics metrics, BudgetStore store) {
        this.states = metrics.states(controls);
        this.controls = controls;
        this.store = store;
    }

    @Override
    public Health health() {
        States.Summary summary = states.summary();
        return Health.up()
                .withDetail("state", summary.state())
                .withDetail("summary", summary.sentence())
                .withDetail("outages", controls.outages())
                .withDetail("blockedScopes", controls.blocked())
                .withDetail("queueUsage", controls.queueUsage())
                .withDetail(
                        "store", store.equals(BudgetStore.MEMORY) ? "memory" : store.degraded() ? "degraded" : "shared")
                .build();
    }
}
