package dev.ratelimit.internal.observation;

import dev.ratelimit.Allowance;
import dev.ratelimit.Batch;
import dev.ratelimit.Scope;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.admission.ObservedRefusals;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.internal.budget.PauseRule;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.Mode;
import dev.ratelimit.internal.call.Names;
import dev.ratelimit.internal.call.ProgrammaticCalls;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;

/** Puts together what the endpoint shows, and looks at all scopes every few seconds for the parts that have a past. */
public final class Reports {
    private static final int MOST_TENANTS = 50;
    private static final int MOST_CAPACITIES = 100;

    /**
     * The endpoint's answer. A filter narrows only the scopes and their capacity.
     *
     * @param matching the scopes that fit the filter; the worst of them are listed
     * @param states of the listed scopes, by {@code provider/account/model}
     * @param tenants those that wait or were lately refused
     * @param observing the providers that are in observe mode
     * @param observed what observe mode has seen, by provider
     * @param unusedPools the providers whose pools match no call's key
     * @param pauses those that also reach scopes that appear later
     */
    public record Report(
            States.Summary summary,
            long matching,
            List<ScopeView> scopes,
            Map<String, ScopeStatus> states,
            List<Controls.TenantView> tenants,
            List<String> observing,
            Map<String, ObservedRefusals> observed,
            List<String> unusedPools,
            List<PauseRule> pauses,
            List<Batch.Progress> batches,
            List<IncidentLog.Incident> incidents,
            List<Capacity> capacity)
            implements OperationResponseBody {}

    private final Engine engine;
    private final Controls controls;
    private final CallMetrics metrics;
    private final States states;
    private final Supplier<List<Batch.Progress>> batches;
    private final IncidentLog incidents = new IncidentLog();

    public Reports(Engine engine, CallMetrics metrics, Supplier<List<Batch.Progress>> batches) {
        this.engine = engine;
        this.controls = engine.admission().controls();
        this.metrics = metrics;
        this.states = metrics.states(controls);
        this.batches = batches;
    }

    /** It goes on until the ticker ends. */
    public Reports start() {
        metrics.history.start();
        engine.ticker().schedule(History.STEP_SECONDS, () -> {
            start();
            Instant now = engine.ticker().clock().instant();
            metrics.history.sample(controls, now.getEpochSecond());
            incidents.look(states.all(), metrics.records, this::cause, now);
            noteLimits();
        });
        return this;
    }

    private void noteLimits() {
        metrics.records.all().forEach((scope, calls) -> calls.limits(controls.limits(scope)));
    }

    private String cause(States.Judged scope) {
        ScopeView view = controls.view(scope.condition().scope());
        return view == null
                ? ""
                : ScopeStatus.cause(
                        scope, view, metrics.records.find(scope.condition().scope()));
    }

    Report report(Predicate<Scope> filter, int most) {
        List<States.Judged> all = states.all();
        List<States.Judged> matching = all.stream()
                .filter(scope -> filter.test(scope.condition().scope()))
                .sorted(Comparator.comparing(States.Judged::current)
                        .thenComparing(States.Judged::state)
                        .thenComparingInt(scope -> -scope.condition().waiting())
                        .thenComparingDouble(scope -> scope.condition().idleSeconds()))
                .toList();
        List<ScopeView> views = new ArrayList<>();
        Map<String, ScopeStatus> statuses = new LinkedHashMap<>();
        for (States.Judged judged : matching.subList(0, Math.min(most, matching.size()))) {
            Scope scope = judged.condition().scope();
            ScopeView view = controls.view(scope);
            if (view != null) {
                views.add(view);
                statuses.put(
                        scope.toString(),
                        ScopeStatus.of(judged, view, metrics.records.find(scope), observes(scope.provider())));
            }
        }
        return new Report(
                states.summary(all),
                matching.size(),
                views,
                statuses,
                controls.tenants(MOST_TENANTS, engine.settings().tenants()::label),
                engine.endpoints().names().stream().filter(this::observes).toList(),
                controls.foresight(),
                engine.unusedPools(),
                pauses(),
                batches.get(),
                incidents.all(),
                capacity(filter));
    }

    private boolean observes(String provider) {
        return engine.settings().modes().of(provider) == Mode.OBSERVE;
    }

    private List<PauseRule> pauses() {
        List<PauseRule> all = controls.pauses();
        long now = engine.ticker().clock().millis();
        return all.stream()
                .filter(rule -> rule.until() > now && all.stream().noneMatch(later -> later.replaces(rule)))
                .toList();
    }

    private List<Capacity> capacity(Predicate<Scope> filter) {
        noteLimits();
        return metrics.records.all().entrySet().stream()
                .filter(scope -> filter.test(scope.getKey()))
                .map(scope -> Map.entry(scope.getKey(), scope.getValue().demand()))
                .sorted(Comparator.comparingDouble(scope ->
                        -scope.getValue().waitSeconds() - scope.getValue().refused()))
                .limit(MOST_CAPACITIES)
                .map(scope -> Capacity.of(scope.getKey(), scope.getValue()))
                .toList();
    }

    /** It may wait for Redis and for the tenant's plan. */
    Controls.TenantView tenant(String name) {
        List<Allowance> allowances =
                new ProgrammaticCalls(engine).allowances(name).join();
        Controls.TenantView view =
                controls.tenant(Names.tenant(name), engine.settings().tenants()::label);
        return new Controls.TenantView(view.tenant(), view.waiting(), view.heldByCap(), allowances);
    }

    History history() {
        return metrics.history;
    }
}
