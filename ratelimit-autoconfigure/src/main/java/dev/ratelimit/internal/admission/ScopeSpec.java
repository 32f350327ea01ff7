package dev.ratelimit.internal.admission;

import dev.ratelimit.Scope;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.internal.budget.Ceilings;

/**
 * What admission needs to know to open a scope.
 *
 * @param identified whether the account is really one account, so that its billing errors may block it
 * @param serverSlots the first guess at the calls that a self-hosted server runs at once; uncapped for any other provider
 */
public record ScopeSpec(
        Scope scope,
        String baseUrl,
        String host,
        boolean identified,
        ChargingRule rule,
        int serverSlots,
        Ceilings provider,
        Ceilings account,
        Ceilings model) {}
