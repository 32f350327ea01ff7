package dev.ratelimit.internal.admission;

import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.usage.Tenant;
import dev.ratelimit.internal.usage.UsageStore;
import java.time.Clock;
import java.time.ZoneId;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;

/**
 * The accounts of all tenants. One is forgotten once its periods have ended. To make room, only those go that lose
 * nothing by it: they have used nothing of their caps, or a store has their counts.
 */
final class TenantLedger implements TenantAccount.Calendar {

    /** Accounts that are looked at for each new one, to find those that can go. */
    private static final int SWEEP = 4;

    /** Tenants that a cap has refused are shown for this long, and so many of them. */
    private static final double SHOWN_SECONDS = 900;

    private static final int MOST_SHOWN = 50;

    private final SequencedMap<String, TenantAccount> accounts = new LinkedHashMap<>();
    private final SequencedMap<String, Moment> refusedAt = new LinkedHashMap<>();
    private final AdmissionSettings settings;
    private final Clock clock;
    private final @Nullable UsageStore store;

    TenantLedger(AdmissionSettings settings, Clock clock, @Nullable UsageStore store) {
        this.settings = settings;
        this.clock = clock;
        this.store = store;
    }

    @Nullable
    TenantAccount find(String tenant) {
        return accounts.get(tenant);
    }

    /** Counts a call in. Null if the tenant is new and the bound on tenants is reached. */
    @Nullable
    TenantAccount use(Tenant tenant, Moment now) {
        TenantAccount account = accounts.get(tenant.name());
        if (account == null && (hasRoom(now) || tenant.name().isEmpty())) {
            account = new TenantAccount(tenant, this);
            accounts.put(tenant.name(), account);
        }
        return account == null ? null : account.use(tenant);
    }

    private boolean hasRoom(Moment now) {
        boolean full = accounts.size() >= settings.maxTenants();
        for (int i = Math.min(SWEEP, accounts.size()); i > 0; i--) {
            TenantAccount oldest = accounts.pollFirstEntry().getValue();
            boolean goes = oldest.isIdle()
                    && (full
                            ? store != null || oldest.isAtRest(now)
                            : oldest.tally().running(millis()).isEmpty() && oldest.isAtRest(now));
            if (!goes) {
                accounts.put(oldest.tenant().name(), oldest);
            }
        }
        return accounts.size() < settings.maxTenants();
    }

    void refused(String tenant, Moment now) {
        refusedAt.putLast(tenant, now);
        if (refusedAt.size() > MOST_SHOWN) {
            refusedAt.pollFirstEntry();
        }
    }

    /** The latest first. */
    List<String> refusedLately(Moment now) {
        return refusedAt.reversed().entrySet().stream()
                .filter(last -> now.since(last.getValue()) < SHOWN_SECONDS)
                .map(Map.Entry::getKey)
                .toList();
    }

    /** Forgets every tenant that has no call. */
    void clear() {
        accounts.values().removeIf(TenantAccount::isIdle);
        refusedAt.clear();
    }

    @Override
    public long millis() {
        return clock.millis();
    }

    @Override
    public ZoneId zone() {
        return settings.zone();
    }

    @Override
    public int shares() {
        return store == null ? 1 : store.shares();
    }
}
