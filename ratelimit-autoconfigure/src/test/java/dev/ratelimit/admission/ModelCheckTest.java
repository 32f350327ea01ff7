package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.BudgetStore;
import dev.ratelimit.budget.Ceilings;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.budget.Demand;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.resilience.Registries;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import io.github.resilience4j.ratelimiter.RateLimiterRegistry;
import java.time.Clock;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.jetbrains.lincheck.Lincheck;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * A grant races against a cancel, a deadline, a shutdown and a store's reply, in every interleaving that Lincheck's model
 * checker finds worth trying. Whichever wins, the request gets one decision and no slot is left taken.
 */
class ModelCheckTest {

    private static final int INTERLEAVINGS = Integer.getInteger("interleavings", 300);
    private static final ScopeSpec SPEC = new ScopeSpec(
            new Scope("p", "a", "m"),
            "http://p.test",
            "p.test",
            true,
            new ChargingRule(ChargingRule.Output.NONE, false, 1),
            Ceilings.NONE,
            Ceilings.NONE,
            Ceilings.slots(1));

    /** What races against the grant. */
    enum Rival {
        CANCEL,
        DEADLINE,
        SHUTDOWN
    }

    /** Time stands still until it is moved, and dispatched steps run on the thread that dispatches them. */
    private static final class HandTicker implements Ticker {

        final Queue<Runnable> timers = new ConcurrentLinkedQueue<>();
        volatile double now;

        @Override
        public double now() {
            return now;
        }

        @Override
        public Clock clock() {
            return Clock.fixed(Instant.EPOCH, ZoneOffset.UTC);
        }

        @Override
        public Runnable schedule(double seconds, Runnable task) {
            timers.add(task);
            return () -> {};
        }

        @Override
        public void dispatch(Runnable task) {
            task.run();
        }
    }

    /** Holds each booking until the test answers it. */
    private static final class HandStore implements BudgetStore, BudgetStore.Ledger {

        final Queue<Booking> asked = new ConcurrentLinkedQueue<>();
        final AtomicInteger leases = new AtomicInteger();

        void answer(boolean grant) {
            Booking booking = asked.poll();
            if (booking != null && grant) {
                leases.incrementAndGet();
                booking.granted();
            } else if (booking != null) {
                booking.denied(WaitCause.CONCURRENCY, 1000);
            }
        }

        @Override
        public Ledger open(Scope scope, List<String> path, Local local) {
            return this;
        }

        @Override
        public void book(Booking booking) {
            asked.add(booking);
        }

        @Override
        public void release(Booking booking, boolean refused) {
            leases.decrementAndGet();
        }

        @Override
        public void changed() {}

        @Override
        public void close() {}
    }

    @ParameterizedTest
    @CsvSource({
        "CANCEL,freed",
        "DEADLINE,freed",
        "SHUTDOWN,freed",
        "CANCEL,granted",
        "DEADLINE,granted",
        "SHUTDOWN,granted",
        "CANCEL,denied"
    })
    void aRequestGetsOneDecisionAndLeavesNoSlotTaken(Rival rival, String event) throws InterruptedException {
        // Once plainly, so that classes are loaded before the checker follows every step.
        race(rival, event);
        Lincheck.runConcurrentTest(INTERLEAVINGS, () -> {
            try {
                race(rival, event);
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        });
    }

    private static void race(Rival rival, String event) throws InterruptedException {
        HandTicker ticker = new HandTicker();
        HandStore store = new HandStore();
        boolean local = event.equals("freed");
        Admission admission = new Admission(
                new AdmissionSettings(9, 999, 999_999, 9, Budget.UNCAPPED, 1, 900, 300, 3600),
                ticker,
                local ? BudgetStore.MEMORY : store,
                new Registries.Sources(
                        RateLimiterRegistry.ofDefaults(),
                        BulkheadRegistry.ofDefaults(),
                        CircuitBreakerRegistry.ofDefaults()),
                new ScopeObserver() {
                    @Override
                    public void changed(Scope scope) {}

                    @Override
                    public void evicted(Scope scope) {}
                });
        Queue<Decision> first = new ConcurrentLinkedQueue<>();
        if (local) {
            admission.acquire(request(1), first::add);
            ticker.now = 1;
        }
        Queue<Decision> decisions = new ConcurrentLinkedQueue<>();
        Ticket ticket = admission.acquire(request(2), decisions::add);
        AtomicInteger cancelled = new AtomicInteger();
        Thread granting = new Thread(local ? () -> finish(first) : () -> store.answer(event.equals("granted")));
        Thread racing = new Thread(() -> {
            switch (rival) {
                case CANCEL -> cancelled.addAndGet(ticket.cancel() == null ? 0 : 1);
                case SHUTDOWN -> admission.closeIn(0);
                case DEADLINE -> {
                    ticker.now = 20;
                    List.copyOf(ticker.timers).forEach(Runnable::run);
                }
            }
        });
        granting.start();
        racing.start();
        granting.join();
        racing.join();
        finish(decisions);
        long endings = cancelled.get()
                + decisions.stream()
                        .filter(decision -> !(decision instanceof Decision.Waiting))
                        .count();
        int running = admission
                .controls()
                .scopes(scope -> true, 1)
                .get(0)
                .slots()
                .get(0)
                .running();
        if (endings != 1
                || running != 0
                || store.leases.get() != 0
                || admission.controls().queueDepth(Priority.NORMAL) != 0) {
            throw new AssertionError(endings + " endings, " + running + " slots, " + store.leases + " leases");
        }
    }

    private static void finish(Queue<Decision> decisions) {
        for (Decision decision : decisions) {
            if (decision instanceof Decision.Granted granted) {
                granted.permit().finish(null, null);
            }
        }
    }

    private static Request request(long call) {
        return new Request(
                call,
                new Request.Terms(Priority.NORMAL, Priority.NORMAL, "", null, Demand.NONE, 0, new Moment(10), null),
                0,
                List.of(new Request.Target(SPEC, Moment.LONG_AGO, Moment.LONG_AGO, false, false)));
    }
}
