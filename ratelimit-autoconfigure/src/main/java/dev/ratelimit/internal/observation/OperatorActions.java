package dev.ratelimit.internal.observation;

import dev.ratelimit.Scope;
import dev.ratelimit.internal.admission.Condition;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.PauseRule;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.Mode;
import dev.ratelimit.internal.provider.Durations;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.actuate.endpoint.InvalidEndpointRequestException;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;

/** What an operator can change. An action that cannot do what it says is refused, with the reason. */
public final class OperatorActions {
    private static final Logger LOG = LoggerFactory.getLogger(OperatorActions.class);
    private static final Duration USUAL_PAUSE = Duration.ofMinutes(5);

    /** {@code scopes} are those that it has reached on this instance. */
    public record Changed(int scopes, String message) implements OperationResponseBody {}

    /** What an action is to reach. Null matches anything, but to match everything takes {@code all}. */
    record Target(
            @Nullable String provider,
            @Nullable String account,
            @Nullable String model,
            boolean all) {}

    private final Engine engine;
    private final Controls controls;
    private final BudgetStore store;
    private final AtomicLong lastAt = new AtomicLong();

    public OperatorActions(Engine engine, BudgetStore store) {
        this.engine = engine;
        this.controls = engine.admission().controls();
        this.store = store;
    }

    Changed run(String action, Target target, @Nullable String duration) {
        List<String> names = Stream.of(target.provider, target.account, target.model)
                .filter(Objects::nonNull)
                .toList();
        require(names.isEmpty() == target.all, "Give a provider, an account or a model, or else \"all\": true");
        require(
                names.stream().allMatch(name -> name.matches("[^\\p{Cntrl}]{1,400}")),
                "A name must be 1 to 400 characters on one line");
        require(
                target.provider == null || engine.endpoints().names().contains(target.provider),
                "There is no such provider");
        require(duration == null || action.equals("pause"), "Only a pause takes a duration");
        Changed changed = switch (action) {
            case "pause" -> pause(target, duration == null ? USUAL_PAUSE : parse(duration));
            case "resume" -> new Changed(apply(rule(target, Duration.ZERO)), "Resumed" + where());
            case "reset" -> reset(target);
            case "observe" -> setMode(target, Mode.OBSERVE);
            case "enforce" -> setMode(target, Mode.ENFORCE);
            default -> throw invalid("The action must be pause, resume, reset, observe or enforce");
        };
        LOG.warn("An operator's {} reached {} scopes", action, changed.scopes);
        return changed;
    }

    private Changed pause(Target target, Duration duration) {
        PauseRule rule = rule(target, duration);
        List<String> existing = controls.conditions()
                .map(Condition::scope)
                .filter(rule)
                .map(Scope::provider)
                .distinct()
                .toList();
        Collection<String> providers = target.provider != null
                ? List.of(target.provider)
                : existing.isEmpty() ? engine.endpoints().names() : existing;
        List<String> observed = providers.stream()
                .filter(name -> engine.settings().modes().of(name) == Mode.OBSERVE)
                .toList();
        require(observed.size() < providers.size(), "Calls that are only observed cannot be paused. Enforce first");
        int scopes = apply(rule);
        return new Changed(
                scopes,
                "Paused for " + duration.toSeconds() + " s" + where()
                        + (scopes == 0 ? " No key and model matches here yet; those that will are paused too." : "")
                        + (observed.isEmpty() || existing.isEmpty()
                                ? ""
                                : " Calls to " + String.join(", ", observed) + " are only observed, and go on."));
    }

    private Changed reset(Target target) {
        PauseRule rule = rule(target, Duration.ZERO);
        require(controls.count(rule) > 0, "No key and model matches");
        apply(rule);
        return new Changed(
                controls.reset(rule), "Resumed" + where() + " This instance has forgotten what it had learned.");
    }

    private Changed setMode(Target target, Mode mode) {
        require(
                target.account == null && target.model == null,
                "A mode is set for a whole provider, not for an account or a model");
        engine.settings().modes().set(target.provider, mode);
        return new Changed(
                controls.release(rule(target, Duration.ZERO), mode == Mode.OBSERVE),
                (mode == Mode.OBSERVE ? "Observing, and the calls that waited are let go" : "Enforcing")
                        + ", on this instance until it restarts.");
    }

    private PauseRule rule(Target target, Duration duration) {
        // Rules are ordered by their times, so no two have the same.
        long at = lastAt.accumulateAndGet(engine.ticker().clock().millis(), (last, now) -> Math.max(last + 1, now));
        return new PauseRule(target.provider, target.account, target.model, at, at + duration.toMillis());
    }

    private int apply(PauseRule rule) {
        int scopes = controls.apply(rule);
        store.share(rule);
        return scopes;
    }

    private String where() {
        return store.equals(BudgetStore.MEMORY)
                ? " on this instance."
                : store.degraded() ? " on this instance. The others follow once Redis answers." : " on all instances.";
    }

    /** In seconds without a unit, as in the properties. */
    private static Duration parse(String text) {
        Double seconds = Durations.seconds(text);
        if (seconds == null || seconds < 1 || seconds > PauseRule.LONGEST.toSeconds()) {
            throw invalid("The duration must be like 30s or 5m, from 1s to 1d");
        }
        return Ticker.duration(seconds);
    }

    private static void require(boolean holds, String reason) {
        if (!holds) {
            throw invalid(reason);
        }
    }

    static InvalidEndpointRequestException invalid(String reason) {
        return new InvalidEndpointRequestException(reason, reason);
    }
}
