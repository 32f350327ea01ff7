package dev.ratelimit.internal.resilience;

import dev.ratelimit.internal.budget.Budget;
import io.github.resilience4j.bulkhead.Bulkhead;
import io.github.resilience4j.bulkhead.BulkheadConfig;
import io.github.resilience4j.bulkhead.BulkheadFullException;
import io.github.resilience4j.bulkhead.event.BulkheadEvent;
import io.github.resilience4j.bulkhead.event.BulkheadOnCallFinishedEvent;
import io.github.resilience4j.bulkhead.event.BulkheadOnCallPermittedEvent;
import io.github.resilience4j.bulkhead.event.BulkheadOnCallRejectedEvent;
import io.github.resilience4j.core.EventConsumer;
import io.github.resilience4j.core.EventProcessor;
import java.time.Duration;
import java.util.Map;
import java.util.function.Function;

/** A budget's slots as a Resilience4j bulkhead that never waits, and that shrinks without blocking. */
final class BudgetBulkhead implements Bulkhead, Bulkhead.Metrics {

    private final Budgets budgets;
    private final String budget;
    private final String name;
    private final Events events = new Events();

    BudgetBulkhead(String name, Budgets budgets, String budget) {
        this.name = name;
        this.budgets = budgets;
        this.budget = budget;
    }

    @Override
    public boolean tryAcquirePermission() {
        boolean permitted = Admitting.isUnderWay()
                || budgets.with(
                        budget,
                        (own, now) -> {
                            boolean free = own.running() < own.slots();
                            if (free) {
                                own.takeSlot();
                            }
                            return free;
                        },
                        true);
        publish(permitted ? BulkheadOnCallPermittedEvent::new : BulkheadOnCallRejectedEvent::new);
        return permitted;
    }

    @Override
    public void acquirePermission() {
        if (!tryAcquirePermission()) {
            throw BulkheadFullException.createBulkheadFullException(this);
        }
    }

    @Override
    public void releasePermission() {
        if (Admitting.isUnderWay()) {
            return;
        }
        budgets.with(
                budget,
                (own, now) -> {
                    own.releaseSlot();
                    return true;
                },
                true);
        budgets.freed(budget);
    }

    @Override
    public void onComplete() {
        releasePermission();
        publish(BulkheadOnCallFinishedEvent::new);
    }

    private void publish(Function<String, BulkheadEvent> event) {
        if (events.hasConsumers()) {
            events.processEvent(event.apply(name));
        }
    }

    @Override
    public String getName() {
        return name;
    }

    @Override
    public int getAvailableConcurrentCalls() {
        return budgets.with(budget, (own, now) -> Math.max(0, own.slots() - own.running()), Budget.UNCAPPED);
    }

    @Override
    public int getMaxAllowedConcurrentCalls() {
        return budgets.with(budget, (own, now) -> own.slots(), Budget.UNCAPPED);
    }

    @Override
    public void changeConfig(BulkheadConfig config) {
        throw new UnsupportedOperationException("This bulkhead follows the provider and the ratelimit.* properties");
    }

    @Override
    public BulkheadConfig getBulkheadConfig() {
        return BulkheadConfig.custom()
                .maxConcurrentCalls(getMaxAllowedConcurrentCalls())
                .maxWaitDuration(Duration.ZERO)
                .build();
    }

    @Override
    public Bulkhead.Metrics getMetrics() {
        return this;
    }

    @Override
    public Map<String, String> getTags() {
        return Map.of();
    }

    @Override
    public Bulkhead.EventPublisher getEventPublisher() {
        return events;
    }

    private static final class Events extends EventProcessor<BulkheadEvent> implements Bulkhead.EventPublisher {
        @Override
        public Bulkhead.EventPublisher onCallRejected(EventConsumer<BulkheadOnCallRejectedEvent> consumer) {
            registerConsumer(BulkheadOnCallRejectedEvent.class.getName(), consumer);
            return this;
        }

        @Override
        public Bulkhead.EventPublisher onCallPermitted(EventConsumer<BulkheadOnCallPermittedEvent> consumer) {
            registerConsumer(BulkheadOnCallPermittedEvent.class.getName(), consumer);
            return this;
        }

        @Override
        public Bulkhead.EventPublisher onCallFinished(EventConsumer<BulkheadOnCallFinishedEvent> consumer) {
            registerConsumer(BulkheadOnCallFinishedEvent.class.getName(), consumer);
            return this;
        }
    }
}
