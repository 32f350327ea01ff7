package dev.ratelimit.internal.admission;

import dev.ratelimit.Scope;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.SequencedMap;
import java.util.SequencedSet;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * What every capped tenant has used. A tenant with calls, or that had some lately, has an account. Of the others only
 * the counts are kept, until all is back. Nothing is dropped to make room, since that would hand out a fresh allowance.
 */
final class TenantLedger {

    /** In place of the provider, in the name of a tenant's budget. It is a part of the keys in Redis. */
    private static final String NAME = "~tenant";

    /** Accounts that stay open with no call. An account takes several times the memory of its counts. */
    private static final int MOST_IDLE = 1024;

    /** Counts that are looked at for each new one, to find those that have run out. */
    private static final int SWEEP = 4;

    private final Map<String, TenantAccount> accounts = new HashMap<>();
    private final SequencedSet<TenantAccount> idle = new LinkedHashSet<>();
    private final SequencedMap<String, Limit[]> counts = new LinkedHashMap<>();
    private final int mostTenants;
    private final BiFunction<Scope, String, BudgetStore.@Nullable Ledger> store;
    private final Consumer<Runnable> afterwards;

    TenantLedger(
            int mostTenants,
            BiFunction<Scope, String, BudgetStore.@Nullable Ledger> store,
            Consumer<Runnable> afterwards) {
        this.mostTenants = mostTenants;
        this.store = store;
        this.afterwards = afterwards;
    }

    @Nullable
    TenantAccount find(String digest) {
        return accounts.get(digest);
    }

    /** Counts a call in. Null if the tenant is new and the bound on tenants is reached. */
    @Nullable
    TenantAccount use(Tenant tenant, Moment now) {
        TenantAccount account = accounts.get(tenant.digest());
        account = account != null ? account : open(tenant, now);
        if (account != null) {
            account.tier().use();
            idle.remove(account);
        }
        return account;
    }

    private @Nullable TenantAccount open(Tenant tenant, Moment now) {
        Limit[] kept = counts.remove(tenant.digest());
        for (int i = Math.min(SWEEP, counts.size()); i > 0; i--) {
            Map.Entry<String, Limit[]> oldest = counts.pollFirstEntry();
            if (Arrays.stream(oldest.getValue()).anyMatch(limit -> limit.left(now) < limit.capacity())) {
                counts.put(oldest.getKey(), oldest.getValue());
            }
        }
        if (kept == null && counts.size() >= mostTenants) {
            return null;
        }
        Scope name = new Scope(NAME, tenant.digest(), Scope.NONE);
        Budget budget = new Budget(name.toString(), tenant.caps(), now);
        for (int i = 0; kept != null && i < kept.length; i++) {
            budget.put(budget.limits().get(i).with(kept[i]), now);
        }
        TenantAccount account = new TenantAccount(tenant, budget, store.apply(name, budget.name()));
        accounts.put(tenant.digest(), account);
        return account;
    }

    void leave(@Nullable TenantAccount account) {
        if (account != null && account.tier().leave()) {
            idle.add(account);
        }
        if (idle.size() > MOST_IDLE) {
            TenantAccount oldest = close(idle.removeFirst());
            counts.put(
                    oldest.tenant().digest(),
                    oldest.tier().budget().limits().stream()
                            .map(KnownLimit::limit)
                            .toArray(Limit[]::new));
        }
    }

    private TenantAccount close(TenantAccount account) {
        accounts.remove(account.tenant().digest());
        BudgetStore.Ledger shared = account.shared();
        if (shared != null) {
            afterwards.accept(shared::close);
        }
        return account;
    }

    /** Forgets every tenant that has no call. */
    void clear() {
        idle.forEach(this::close);
        idle.clear();
        counts.clear();
    }
}
