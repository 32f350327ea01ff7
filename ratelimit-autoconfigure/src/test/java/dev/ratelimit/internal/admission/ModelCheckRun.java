package dev.ratelimit.internal.admission;

import static org.assertj.core.api.Assertions.assertThat;
import static org.jetbrains.lincheck.datastructures.ManagedStrategyGuaranteeKt.forClasses;

import dev.ratelimit.Priority;
import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Ceilings;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.resilience.Registries;
import dev.ratelimit.internal.usage.Price;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import io.github.resilience4j.ratelimiter.RateLimiterRegistry;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import org.jetbrains.kotlinx.lincheck.Actor;
import org.jetbrains.kotlinx.lincheck.execution.ExecutionScenario;
import org.jetbrains.lincheck.datastructures.ModelCheckingOptions;
import org.jetbrains.lincheck.datastructures.verifier.EpsilonVerifier;
import org.junit.jupiter.api.Test;

/**
 * A grant races against a cancel, a deadline, a shutdown and a store's reply, in every interleaving that Lincheck's model
 * checker finds worth trying. Whichever wins, the request gets one decision and no slot is left taken.
 */
class ModelCheckRun {

    private static final int INTERLEAVINGS = Integer.getInteger("interleavings", 300);
    private static final ScopeSpec SPEC = new ScopeSpec(
            new Scope("p", "a", "m"),
            "http://p.test",
            "p.test",
            true,
            new ChargingRule(ChargingRule.Output.NONE, false, 1),
            Budget.UNCAPPED,
            Ceilings.NONE,
            Ceilings.NONE,
            Ceilings.slots(1));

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

    @Test
    void aRequestGetsOneDecisionAndLeavesNoSlotTaken() throws NoSuchMethodException {
        ModelCheckingOptions options = new ModelCheckingOptions()
                .iterations(0)
                .invocationsPerIteration(INTERLEAVINGS)
                // On a loaded machine a slow run must not be taken for a hung one.
                .invocationTimeout$lincheck(Duration.ofMinutes(5).toMillis())
                .minimizeFailedScenario(false)
                .verifier(EpsilonVerifier.class)
                // These run only under admission's lock, so a switch of threads inside them shows nothing new.
                .addGuarantee(forClasses(name -> name.matches("dev.ratelimit.(internal.)?(learning|budget).*"))
                        .allMethods()
                        .treatAsAtomic());
        for (String grant : List.of("storeGrants", "storeDenies")) {
            for (String rival : List.of("cancel", "shutdown", "deadline")) {
                // The checker has its own hash codes, so the steps before and after the race run under it too.
                options.addCustomScenario(new ExecutionScenario(
                        step("queue"),
                        List.of(step(grant), step(rival)),
                        step("settle"),
                        step("check").get(0)));
            }
        }
        options.check(Race.class);
    }

    private static List<Actor> step(String name) throws NoSuchMethodException {
        return List.of(new Actor(Race.class.getMethod(name), List.of()));
    }

    /** One call holds the only slot and another waits. Then the first ends while something befalls the second. */
    public static final class Race {
        private final HandTicker ticker = new HandTicker();
        private final HandStore store = new HandStore();
        private final Admission admission = new Admission(
                new AdmissionSettings(9, 999, 999_999, 9, 9, Budget.UNCAPPED, 1, 900, 300, 3600, ZoneOffset.UTC),
                ticker,
                store,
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
        private final Queue<Decision> first = new ConcurrentLinkedQueue<>();
        private final Queue<Decision> decisions = new ConcurrentLinkedQueue<>();
        private Ticket ticket;
        private String found = "not settled";
        private volatile int cancelled;

        public void queue() {
            admission.acquire(request(1), first::add);
            store.answer(true);
            ticker.now = 1;
            ticket = admission.acquire(request(2), decisions::add);
        }

        public void storeGrants() {
            finish(first);
            store.answer(true);
        }

        public void storeDenies() {
            finish(first);
            store.answer(false);
        }

        public void cancel() {
            cancelled = ticket.cancel() == null ? 0 : 1;
        }

        public void shutdown() {
            admission.closeIn(0);
        }

        public void deadline() {
            ticker.now = 20;
            List.copyOf(ticker.timers).forEach(Runnable::run);
        }

        public void settle() {
            finish(first);
            store.answer(true);
            deadline();
            finish(decisions);
            long endings = cancelled
                    + decisions.stream()
                            .filter(decision -> !(decision instanceof Decision.Waiting))
                            .count();
            Controls controls = admission.controls();
            int running = Limiter.scopes(controls).get(0).slots().get(0).running();
            found = List.of(endings, running, store.leases.get(), controls.queueDepth(Priority.NORMAL))
                    .toString();
        }

        public void check() {
            assertThat(found).as("endings, slots, leases and waiting calls").isEqualTo("[1, 0, 0, 0]");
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
                new Request.Terms(
                        Priority.NORMAL,
                        Priority.NORMAL,
                        "",
                        List.of(),
                        null,
                        Demand.NONE,
                        0,
                        new Moment(10),
                        null,
                        Request.Exemption.NONE,
                        false,
                        Set.of()),
                0,
                List.of(new Request.Target(
                        SPEC,
                        Price.UNKNOWN,
                        Moment.LONG_AGO,
                        Moment.LONG_AGO,
                        false,
                        Request.OnOutage.WAIT,
                        new Request.Role(Request.Role.Kind.IN_ORDER, true, false))));
    }
}
