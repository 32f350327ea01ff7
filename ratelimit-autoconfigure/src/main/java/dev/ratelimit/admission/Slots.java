package dev.ratelimit.admission;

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

/** A concurrency cap as a Resilience4j bulkhead that never waits, and that shrinks without blocking. */
final class Slots implements Bulkhead, Bulkhead.Metrics {

    private final Admission admission;
    private final Tier tier;
    private final Events events = new Events();
    private int running;

    Slots(Admission admission, Tier tier) {
        this.admission = admission;
        this.tier = tier;
    }

    boolean hasRoom(double now) {
        return running < tier.budget.slotCap(now);
    }

    int running() {
        return running;
    }

    @Override
    public boolean tryAcquirePermission() {
        boolean permitted;
        synchronized (admission) {
            permitted = hasRoom(admission.now);
            running += permitted ? 1 : 0;
        }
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
        admission.locked(() -> {
            running = Math.max(0, running - 1);
            tier.wake();
        });
    }

    @Override
    public void onComplete() {
        releasePermission();
        publish(BulkheadOnCallFinishedEvent::new);
    }

    private void publish(Function<String, BulkheadEvent> event) {
        if (events.hasConsumers()) {
            admission.locked(() -> admission.afterwards(() -> events.processEvent(event.apply(getName()))));
        }
    }

    @Override
    public void changeConfig(BulkheadConfig config) {
        throw new UnsupportedOperationException("This bulkhead follows the provider and the ratelimit.* properties");
    }

    @Override
    public String getName() {
        return "ratelimit:" + tier.budget.name();
    }

    @Override
    public BulkheadConfig getBulkheadConfig() {
        return BulkheadConfig.custom()
                .maxConcurrentCalls(getMaxAllowedConcurrentCalls())
                .maxWaitDuration(Duration.ZERO)
                .build();
    }

    @Override
    public int getAvailableConcurrentCalls() {
        return admission.read(() -> Math.max(0, getMaxAllowedConcurrentCalls() - running));
    }

    @Override
    public int getMaxAllowedConcurrentCalls() {
        return admission.read(() -> Math.min(admission.settings.maxPerHost(), tier.budget.slotCap(admission.now)));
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
