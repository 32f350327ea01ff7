package dev.ratelimit.internal.call;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.TenantLimits;
import dev.ratelimit.TenantLimitsResolver;
import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.usage.Tenant;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/** Finds the caps that a call counts toward, from the configuration and from the application's {@link TenantLimitsResolver}. */
public final class TenantCaps {

    /** An answer is renewed after this long, behind the calls' back. */
    private static final double RENEW_SECONDS = 4;

    /** Calls wait for the renewal of an older one, so that a change takes effect within 10 s. */
    private static final double STALE_SECONDS = 9;

    /** But only so long, and longer if there is no answer to go on with. */
    private static final double WAIT_SECONDS = 1;

    private static final double FIRST_WAIT_SECONDS = 5;
    private static final double HANGS_SECONDS = 30;

    /** So that many tenants at once do not take all of a database's connections. */
    private static final int MOST_ASKING = 8;

    private final Guard guard = new Guard();
    private final Semaphore asking = new Semaphore(MOST_ASKING, true);
    private final Tenant application;
    private final TenantLimits usual;
    private final int mostTenants;
    private final Map<String, Map.Entry<String, TenantLimits>> named = new HashMap<>();

    /** The one used last comes last. It is guarded by itself, and has the ledger's bound. */
    private final SequencedMap<String, Plan> plans = new LinkedHashMap<>(16, 0.75f, true);

    private volatile @Nullable TenantLimitsResolver resolver;
    private volatile Executor threads = BlockingCall.HELPERS;

    /** A named tenant's caps replace the usual ones. */
    public TenantCaps(TenantLimits application, TenantLimits usual, Map<String, TenantLimits> byName, int mostTenants) {
        this.mostTenants = mostTenants;
        this.application = new Plan("", application, false);
        this.usual = usual;
        byName.forEach((name, limits) -> named.put(Names.tenant(name), Map.entry(name, limits)));
    }

    /** Once all beans exist, since a resolver may need a client. */
    public void resolveWith(TenantLimitsResolver bean, Executor executor) {
        threads = executor;
        resolver = bean;
    }

    /** Forgets what the resolver has answered. */
    public void clear() {
        synchronized (plans) {
            plans.clear();
        }
    }

    /** Whether any tenant may have caps. */
    public boolean areSet() {
        return resolver != null || !usual.isEmpty() || !named.isEmpty();
    }

    public Tenant application() {
        return application;
    }

    /** The tenant, if it may have caps, and then the application, if it has any. */
    List<Tenant> of(String tenant) {
        Plan plan = plan(tenant);
        if (application.limits().isEmpty()) {
            return plan == null ? List.of() : List.of(plan);
        }
        return plan == null ? List.of(application) : List.of(plan, application);
    }

    @Nullable
    Plan plan(String tenant) {
        if (tenant.isEmpty() || resolver == null) {
            return tenant.isEmpty() || configured(tenant).isEmpty()
                    ? null
                    : new Plan(tenant, configured(tenant), false);
        }
        synchronized (plans) {
            Plan plan = plans.computeIfAbsent(tenant, name -> new Plan(name, configured(name), true));
            if (plans.size() > mostTenants) {
                plans.pollFirstEntry();
            }
            return plan;
        }
    }

    private TenantLimits configured(String tenant) {
        Map.Entry<String, TenantLimits> own = named.get(tenant);
        return own != null ? own.getValue() : usual;
    }

    /** Renews a plan if that is due. Returns what to wait for before its caps are used; null if there is nothing. */
    @Nullable
    CompletableFuture<Void> renew(Plan plan, String tenantText, Ticker ticker, Admission admission) {
        CompletableFuture<Void> asked = plan.hasPlan() ? plan.startAsking(RENEW_SECONDS, ticker.moment()) : null;
        if (asked != null) {
            Runnable stopWaiting =
                    ticker.schedule(plan.wasAnswered() ? WAIT_SECONDS : FIRST_WAIT_SECONDS, () -> asked.complete(null));
            threads.execute(() -> {
                plan.answered(guard.get(TenantLimitsResolver.class, () -> ask(plan, tenantText, ticker)));
                stopWaiting.run();
                asked.complete(null);
                admission.capsChanged(plan);
                // Calls that already wait make no new ones, and must hear of an upgrade too.
                ticker.schedule(RENEW_SECONDS, () -> {
                    if (admission.capsChanged(plan)) {
                        var _ = renew(plan, tenantText, ticker, admission);
                    }
                });
            });
        }
        return plan.awaited(STALE_SECONDS, ticker.moment());
    }

    private TenantLimits ask(Plan plan, String tenantText, Ticker ticker) throws InterruptedException {
        asking.acquire();
        Runnable spare = ticker.schedule(HANGS_SECONDS, Thread.currentThread()::interrupt);
        try {
            return requireNonNullElse(requireNonNull(resolver).resolve(tenantText), configured(plan.name()));
        } finally {
            spare.run();
            asking.release();
        }
    }

    /** For an operator: the configured name, or else the digest. */
    public String label(String tenant) {
        Map.Entry<String, TenantLimits> own = named.get(tenant);
        return own != null ? own.getKey() : new Plan(tenant, usual, false).digest();
    }
}
