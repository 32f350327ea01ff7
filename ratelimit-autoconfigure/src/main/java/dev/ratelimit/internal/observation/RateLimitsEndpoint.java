package dev.ratelimit.internal.observation;

import dev.ratelimit.Scope;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.admission.ObservedRefusals;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.Mode;
import dev.ratelimit.internal.provider.Durations;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.InvalidEndpointRequestException;
import org.springframework.boot.actuate.endpoint.OperationResponseBody;
import org.springframework.boot.actuate.endpoint.annotation.Endpoint;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;

/** {@code /actuator/ratelimits}. Read-only until {@code management.endpoint.ratelimits.access=unrestricted}. */
@Endpoint(id = "ratelimits", defaultAccess = Access.READ_ONLY)
public final class RateLimitsEndpoint {

    private static final Logger LOG = LoggerFactory.getLogger(RateLimitsEndpoint.class);
    private static final int MOST_SCOPES = 500;
    private static final int MOST_TENANTS = 50;
    private static final Duration DEFAULT_PAUSE = Duration.ofMinutes(5);
    private static final Duration LONGEST_PAUSE = Duration.ofDays(1);

    private final Controls controls;

    private final Engine engine;

    public RateLimitsEndpoint(Controls controls, Engine engine) {
        this.controls = controls;
        this.engine = engine;
    }

    /**
     * {@code matching} counts the scopes that fit the filter; the worst of them are listed.
     *
     * @param tenants those with most waiting calls
     * @param observing the providers that are in observe mode
     * @param observed what observe mode has seen, by provider
     */
    public record Report(
            long matching,
            List<ScopeView> scopes,
            List<Controls.TenantView> tenants,
            List<String> observing,
            Map<String, ObservedRefusals> observed)
            implements OperationResponseBody {}

    public record Changed(int scopes) implements OperationResponseBody {}

    @ReadOperation
    public Report scopes(@Nullable String provider, @Nullable String account, @Nullable String model) {
        return report(filter(provider, account, model), MOST_SCOPES);
    }

    Report report(Predicate<Scope> filter, int most) {
        return new Report(
                controls.count(filter),
                controls.scopes(filter, most),
                controls.tenants(MOST_TENANTS, engine.settings().tenants()::label),
                engine.endpoints().names().stream()
                        .filter(name -> engine.settings().modes().of(name) == Mode.OBSERVE)
                        .toList(),
                controls.foresight());
    }

    private int setMode(@Nullable String provider, Mode mode) {
        if (provider != null && !engine.endpoints().names().contains(provider)) {
            throw invalid("There is no such provider");
        }
        engine.settings().modes().set(provider, mode);
        return (int) controls.count(filter(provider, null, null));
    }

    @WriteOperation
    public Changed change(
            @Selector String action,
            @Nullable String provider,
            @Nullable String account,
            @Nullable String model,
            @Nullable String duration) {
        Predicate<Scope> filter = filter(provider, account, model);
        int scopes = switch (action) {
            case "pause" -> controls.pause(filter, duration == null ? DEFAULT_PAUSE : parse(duration));
            case "resume" -> controls.resume(filter);
            case "reset" -> controls.reset(filter);
            case "observe" -> setMode(provider, Mode.OBSERVE);
            case "enforce" -> setMode(provider, Mode.ENFORCE);
            default -> throw invalid("The action must be pause, resume, reset, observe or enforce");
        };
        LOG.warn("An operator's {} reached {} scopes", action, scopes);
        return new Changed(scopes);
    }

    /** In seconds without a unit, as in the properties. */
    private static Duration parse(String text) {
        Double seconds = Durations.seconds(text);
        if (seconds == null || seconds > LONGEST_PAUSE.toSeconds()) {
            throw invalid("The duration must be like 30s or 5m, and at most 1d");
        }
        return Ticker.duration(seconds);
    }

    private static InvalidEndpointRequestException invalid(String reason) {
        return new InvalidEndpointRequestException(reason, reason);
    }

    private static Predicate<Scope> filter(
            @Nullable String provider, @Nullable String account, @Nullable String model) {
        return scope -> (provider == null || provider.equals(scope.provider()))
                && (account == null || account.equals(scope.account()))
                && (model == null || model.equals(scope.model()));
    }
}
