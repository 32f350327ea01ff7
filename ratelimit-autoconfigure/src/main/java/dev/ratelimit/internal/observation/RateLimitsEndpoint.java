package dev.ratelimit.internal.observation;

import org.jspecify.annotations.Nullable;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.annotation.Endpoint;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;

/** {@code /actuator/ratelimits}. Read-only until {@code management.endpoint.ratelimits.access=unrestricted}. */
@Endpoint(id = RateLimitsEndpoint.ID, defaultAccess = Access.READ_ONLY)
public final class RateLimitsEndpoint {
    public static final String ID = "ratelimits";
    private static final int MOST_SCOPES = 500;

    private final Reports reports;
    private final OperatorActions actions;

    public RateLimitsEndpoint(Reports reports, OperatorActions actions) {
        this.reports = reports;
        this.actions = actions;
    }

    @ReadOperation
    public Reports.Report scopes(@Nullable String provider, @Nullable String account, @Nullable String model) {
        return reports.report(
                scope -> matches(provider, scope.provider())
                        && matches(account, scope.account())
                        && matches(model, scope.model()),
                MOST_SCOPES);
    }

    private static boolean matches(@Nullable String wanted, String name) {
        return wanted == null || wanted.equalsIgnoreCase(name);
    }

    @WriteOperation
    public OperatorActions.Changed change(
            @Selector String action,
            @Nullable String provider,
            @Nullable String account,
            @Nullable String model,
            @Nullable Boolean all,
            @Nullable String duration) {
        return actions.run(
                action, new OperatorActions.Target(provider, account, model, Boolean.TRUE.equals(all)), duration);
    }
}
