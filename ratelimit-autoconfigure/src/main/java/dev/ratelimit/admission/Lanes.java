package dev.ratelimit.admission;

import dev.ratelimit.Scope;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.BudgetStore;
import dev.ratelimit.budget.Ceilings;
import dev.ratelimit.budget.Limit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Opens a lane with its tiers and breaker on first use, and forgets them once they have been idle. */
final class Lanes {

    private static final double SWEEP_SECONDS = 10;
    /** Two minutes without a read. */
    private static final int UNREAD_SWEEPS = 12;

    final Map<Scope, Lane> byScope = new HashMap<>();
    final Map<String, Breaker> breakers = new HashMap<>();
    private final Map<String, Tier> sharedTiers = new HashMap<>();
    private final Admission admission;
    private final BudgetStore store;
    private long opened;
    private boolean sweeping;
    private double squeezedAt = Double.NEGATIVE_INFINITY;

    Lanes(Admission admission, BudgetStore store) {
        this.admission = admission;
        this.store = store;
    }

    /** Null if the bound on scopes is reached and none is idle. */
    @Nullable
    Lane open(LaneSpec spec) {
        Lane lane = byScope.get(spec.scope());
        if (lane != null) {
            return lane;
        }
        double now = admission.now;
        if (byScope.size() >= admission.settings.maxScopes() && now - squeezedAt > 1) {
            squeezedAt = now;
            evict(0);
        }
        if (byScope.size() >= admission.settings.maxScopes()) {
            return null;
        }
        Scope scope = spec.scope();
        List<Tier> path = new ArrayList<>();
        path.add(new Tier(admission, new Budget(scope.toString(), spec.model(), spec.rule(), now)));
        path.add(shared(scope.provider() + "/" + scope.account(), spec.account(), spec));
        if (!spec.provider().isEmpty()) {
            path.add(shared(scope.provider(), spec.provider(), spec));
        }
        path.add(shared("host:" + spec.host(), new Ceilings(null, null, 60, 1, admission.settings.maxPerHost()), spec));
        path.forEach(tier -> tier.lanes++);
        Breaker breaker = breakers.computeIfAbsent(spec.baseUrl(), url -> new Breaker(url, admission.ticker.clock()));
        breaker.lanes++;
        lane = new Lane(admission, opened++, spec, path.toArray(Tier[]::new), breaker, store);
        lane.usedAt = now;
        byScope.put(scope, lane);
        admission.registries.tag(lane);
        if (!sweeping) {
            sweeping = true;
            admission.ticker.schedule(SWEEP_SECONDS, () -> admission.locked(this::sweep));
        }
        return lane;
    }

    private Tier shared(String name, Ceilings ceilings, LaneSpec spec) {
        return sharedTiers.computeIfAbsent(
                name, key -> new Tier(admission, new Budget(name, ceilings, spec.rule(), admission.now)));
    }

    private void sweep() {
        evict(admission.settings.idleSeconds());
        for (Lane lane : byScope.values()) {
            lane.answers.reclaim(UNREAD_SWEEPS);
            Limit[] before = lane.budgets.get(0).limits();
            lane.budgets.get(0).expire(admission.now);
            if (before != lane.budgets.get(0).limits()) {
                admission.touch(lane);
            }
            if (admission.now - lane.usedAt < SWEEP_SECONDS) {
                admission.registries.tag(lane);
            }
        }
        sweeping = !byScope.isEmpty();
        if (sweeping) {
            admission.ticker.schedule(SWEEP_SECONDS, () -> admission.locked(this::sweep));
        }
    }

    private void evict(double idleSeconds) {
        double now = admission.now;
        byScope.values().removeIf(lane -> {
            boolean gone = lane.isIdle()
                    && now - lane.usedAt >= idleSeconds
                    && Arrays.stream(lane.path).allMatch(tier -> tier.lanes > 1 || tier.budget.atRest(now));
            if (gone) {
                close(lane);
            }
            return gone;
        });
    }

    private void close(Lane lane) {
        lane.close();
        for (Tier tier : lane.path) {
            tier.waitingForShare.remove(lane);
            if (--tier.lanes == 0) {
                sharedTiers.remove(tier.budget.name(), tier);
            }
        }
        if (--lane.breaker.lanes == 0) {
            breakers.remove(lane.breaker.baseUrl);
        }
        admission.registries.evicted(lane);
    }
}
