package dev.ratelimit.internal.observation;

import dev.ratelimit.internal.resilience.Registries;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.config.MeterFilter;
import io.micrometer.core.instrument.config.MeterFilterReply;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The bounded set of budgets that have meters of their own. As a filter it holds Resilience4j's meters to the same set. */
public final class MeteredScopes implements MeterFilter {

    private final Set<String> scopes = ConcurrentHashMap.newKeySet();
    private final int most;

    public MeteredScopes(int most) {
        this.most = most;
    }

    boolean admit(String scope) {
        if (scopes.size() < most) {
            synchronized (this) {
                if (scopes.size() < most) {
                    scopes.add(scope);
                }
            }
        }
        return scopes.contains(scope);
    }

    void remove(String scope) {
        scopes.remove(scope);
    }

    @Override
    public MeterFilterReply accept(Meter.Id id) {
        String name = id.getName().startsWith("resilience4j.") ? id.getTag("name") : null;
        if (name == null || !name.startsWith(Registries.PREFIX)) {
            return MeterFilterReply.NEUTRAL;
        }
        String budget = Registries.budgetOf(name.substring(Registries.PREFIX.length()));

        // Hosts and providers are few. An account has meters if one of its scopes has.
        long parts = budget.contains("://")
                ? 1
                : budget.chars().filter(letter -> letter == '/').count() + 1;
        boolean metered = parts == 1
                || (parts > 2 ? admit(budget) : scopes.stream().anyMatch(scope -> scope.startsWith(budget + "/")));
        return metered ? MeterFilterReply.NEUTRAL : MeterFilterReply.DENY;
    }
}
