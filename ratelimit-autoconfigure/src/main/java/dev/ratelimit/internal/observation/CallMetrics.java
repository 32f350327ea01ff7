package dev.ratelimit.internal.observation;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.admission.ScopeObserver;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.admission.Waits;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Usage;
import dev.ratelimit.internal.call.CallObserver;
import io.micrometer.core.instrument.Counter;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.TimeGauge;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Records every call in meters and in one observation. Scopes past the bound share the tags {@code other}. */
public final class CallMetrics implements CallObserver, ScopeObserver {

    private static final String OTHER = "other";
    private static final WaitCause[] CAUSES = WaitCause.values();

    final History history = new History();

    final CallRecords records;
    private final Ticker ticker;
    private final MeterRegistry meters;
    private final MeteredScopes metered;
    private volatile @Nullable Controls controls;
    private final ObservationRegistry observations;
    private final Map<Scope, ScopeMeters> scopes = new ConcurrentHashMap<>();
    private final Map<String, ScopeMeters> overflow = new ConcurrentHashMap<>();

    public CallMetrics(MeterRegistry meters, ObservationRegistry observations, MeteredScopes metered, Ticker ticker) {
        this.ticker = ticker;
        this.records = new CallRecords(ticker);
        this.metered = metered;
        this.meters = meters;
        this.observations = observations;
    }

    /** Registers the gauges that span all scopes. */
    public void watch(Controls controls) {
        this.controls = controls;
        for (Priority priority : Priority.values()) {
            String tag = ScopeMeters.tag(priority);
            Gauge.builder("ratelimit.queue.depth", () -> controls.queueDepth(priority))
                    .description("Calls that wait")
                    .tag("priority", tag)
                    .register(meters);
            TimeGauge.builder("ratelimit.queue.age", () -> controls.queueAge(priority), TimeUnit.SECONDS)
                    .description("How long the oldest call has waited")
                    .tag("priority", tag)
                    .register(meters);
        }
        States states = states(controls);
        for (State state : List.of(State.FAILING, State.HANGING, State.WAITING)) {
            Gauge.builder(
                            "ratelimit.scopes.state",
                            () -> states.summary().scopes().getOrDefault(state, 0L))
                    .description("Scopes in each state")
                    .tag("state", ScopeMeters.tag(state))
                    .register(meters);
        }
        Gauge.builder("ratelimit.queue.usage", controls::queueUsage)
                .description("How full the queue is, from 0 to 1")
                .register(meters);
        Gauge.builder("ratelimit.breakers.open", () -> controls.outages().size())
                .description("Base URLs that are taken to be down")
                .register(meters);
        Gauge.builder("ratelimit.scopes.blocked", controls::blocked)
                .description("Scopes that are stopped by billing, a spent long limit or minutes of refusals")
                .register(meters);
        Gauge.builder("ratelimit.scopes.paused", controls::paused)
                .description("Scopes that an operator has paused")
                .register(meters);
    }

    States states(Controls of) {
        return new States(of, records, ticker);
    }

    public void watch(BudgetStore store) {
        Gauge.builder("ratelimit.store.degraded", () -> store.degraded() ? 1 : 0)
                .description("1 while calls run on a local share because the store is out of reach")
                .register(meters);
    }

    @Override
    public void changed(Scope scope) {
        ScopeMeters own = own(scope);
        if (own != null) {
            own.limits();
        }
    }

    /** Only a scope that admission holds gets meters, since it loses them when admission forgets it. */
    private @Nullable ScopeMeters own(Scope scope) {
        ScopeMeters own = scopes.get(scope);
        Controls admission = controls;
        if (own != null || admission == null || !metered.admit(scope.toString())) {
            return own;
        }
        if (admission.limits(scope).isEmpty()) {
            metered.remove(scope.toString());
            return null;
        }
        own = scopes.computeIfAbsent(scope, key -> new ScopeMeters(meters, key, () -> admission.limits(scope)));
        own.limits();
        return own;
    }

    @Override
    public void evicted(Scope scope) {
        records.evicted(scope);
        ScopeMeters gone = scopes.remove(scope);
        metered.remove(scope.toString());
        if (gone != null) {
            gone.remove();
        }
    }

    private ScopeMeters of(Scope scope) {
        ScopeMeters own = own(scope);
        return own != null
                ? own
                : overflow.computeIfAbsent(
                        scope.provider(),
                        provider -> new ScopeMeters(meters, new Scope(provider, OTHER, OTHER), List::of));
    }

    @Override
    public void repeated(Scope scope) {
        Counter.builder("ratelimit.repeats")
                .description("Calls that were made again after they had spent their attempts")
                .tag("provider", scope.provider())
                .register(meters)
                .increment();
    }

    @Override
    public void untenanted(Scope scope) {
        of(scope).untenanted().increment();
    }

    @Override
    public Trace started(Scope scope, Priority priority, @Nullable Object parent) {
        records.started(scope);
        Observation observation =
                observations.isNoop() ? Observation.NOOP : Observation.createNotStarted("ratelimit.call", observations);
        if (!observation.isNoop()) {
            if (parent instanceof Observation outer) {
                observation.parentObservation(outer);
            }
            observation
                    .lowCardinalityKeyValue("provider", scope.provider())
                    .lowCardinalityKeyValue("priority", ScopeMeters.tag(priority))
                    .start();
        }
        return new CallTrace(observation, priority);
    }

    private final class CallTrace implements Trace {
        private final Observation observation;
        private final Priority priority;

        CallTrace(Observation observation, Priority priority) {
            this.observation = observation;
            this.priority = priority;
        }

        @Override
        public void waited(Scope scope, Waits waits) {
            records.of(scope).waited(waits);
            for (WaitCause cause : CAUSES) {
                double part = waits.of(cause);
                if (part > 0) {
                    of(scope).wait(priority, cause).record((long) (part * 1e9), TimeUnit.NANOSECONDS);
                    event(() -> "waited " + Math.round(part * 1000) + " ms for " + ScopeMeters.tag(cause), "waited");
                }
            }
        }

        @Override
        public void attempted(Scope scope, Diagnosis diagnosis, int requests, Cost estimate, @Nullable Usage usage) {
            records.of(scope).attempted(diagnosis, estimate);
            ScopeMeters own = of(scope);
            own.attempts(diagnosis.kind()).increment(requests);
            history.attempted(scope, diagnosis, requests, usage == null ? 0 : usage.input() + usage.output());
            if (usage != null) {
                own.tokens("estimated").increment(estimate.input());
                own.tokens("input").increment((double) usage.input());
                own.tokens("cached").increment((double) usage.cached());
                own.tokens("output").increment((double) usage.output());
            }
            if (diagnosis.kind() != Diagnosis.Kind.SUCCESS) {
                event(
                        () -> "attempt ended with " + ScopeMeters.tag(diagnosis.kind()) + ", status "
                                + diagnosis.status(),
                        "setbacks");
            }
        }

        private void event(Supplier<String> text, String name) {
            if (!observation.isNoop()) {
                observation.event(Observation.Event.of(name, text.get()));
            }
        }

        @Override
        public void ended(CallOutcome outcome) {
            of(outcome.scope()).outcomes(outcome).increment();
            history.ended(outcome);
            records.ended(outcome);
            if (!observation.isNoop()) {
                observation
                        .lowCardinalityKeyValue("result", ScopeMeters.tag(outcome.result()))
                        .highCardinalityKeyValue("scope", outcome.scope().toString())
                        .highCardinalityKeyValue("attempts", Integer.toString(outcome.attempts()))
                        .highCardinalityKeyValue(
                                "waited.ms", Long.toString(outcome.waited().toMillis()))
                        .stop();
            }
        }

        @Override
        public AutoCloseable openScope() {
            // Not scoped(...), which would record an exception and with it a provider's text.
            return observation.isNoop() ? Observation.Scope.NOOP : observation.openScope();
        }
    }
}
