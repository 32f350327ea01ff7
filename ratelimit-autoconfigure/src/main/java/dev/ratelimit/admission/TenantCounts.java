package dev.ratelimit.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.KnownLimit;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Moment;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * What tenants whose scopes have gone had spent, kept until all of it is back. A scope takes kilobytes, and this a
 * tenth of one. Nothing is dropped to make room, since that would hand a tenant a fresh allowance.
 */
final class TenantCounts {

    /** Entries that are looked at for each new one, to find those that have run out. */
    private static final int SWEEP = 4;

    private final Map<String, Limit[]> byTenant = new LinkedHashMap<>();
    private final int most;

    TenantCounts(int most) {
        this.most = most;
    }

    /** False if there is no room, so that the scope has to stay. */
    boolean keep(String tenant, Budget budget, Moment now) {
        for (int i = Math.min(SWEEP, byTenant.size()); i > 0; i--) {
            String oldest = byTenant.keySet().iterator().next();
            Limit[] limits = requireNonNull(byTenant.remove(oldest));
            if (Arrays.stream(limits).anyMatch(limit -> limit.left(now) < limit.capacity())) {
                byTenant.put(oldest, limits);
            }
        }
        if (byTenant.size() >= most) {
            return false;
        }
        byTenant.put(tenant, budget.configured().stream().map(KnownLimit::limit).toArray(Limit[]::new));
        return true;
    }

    void restore(String tenant, Budget budget, Moment now) {
        Limit[] kept = byTenant.remove(tenant);
        List<KnownLimit> fresh = budget.configured();
        for (int i = 0; kept != null && i < kept.length; i++) {
            budget.put(fresh.get(i).with(kept[i]), now);
        }
    }

    void clear() {
        byTenant.clear();
    }
}
