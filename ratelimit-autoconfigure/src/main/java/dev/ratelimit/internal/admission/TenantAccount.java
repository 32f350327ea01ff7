package dev.ratelimit.internal.admission;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.Refusal;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.learning.Answer;
import dev.ratelimit.internal.learning.TokenCosts;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What one tenant has used of its caps, and the gate that follows from that. Caps are exact, so a call books the most
 * that it may use and is settled afterwards, and one that a long cap has no room for is refused at once.
 */
final class TenantAccount {

    /** A tenant's tokens are all that it sends and gets, however a provider counts them. */
    private static final TokenCosts ALL_TOKENS =
            TokenCosts.of(new ChargingRule(ChargingRule.Output.GENERATED, false, 1));

    private final Tenant tenant;
    private final Tier tier;
    private final BudgetStore.@Nullable Ledger shared;

    TenantAccount(Tenant tenant, Budget budget, BudgetStore.@Nullable Ledger shared) {
        this.tenant = tenant;
        this.tier = new Tier(budget);
        this.shared = shared;
    }

    Tenant tenant() {
        return tenant;
    }

    Tier tier() {
        return tier;
    }

    BudgetStore.@Nullable Ledger shared() {
        return shared;
    }

    /** For a call whose scope is not known. */
    static Cost estimate(Demand demand) {
        return ALL_TOKENS.estimate(demand);
    }

    /** What an attempt books. A call counts as a request only once, however often it is sent. */
    Cost cost(Demand demand, Cost estimate, int attempts, Moment now) {
        double most = estimate.input() + Math.max(estimate.output(), demand.outputCap());
        double tokens = estimate.input() + estimate.output();
        for (KnownLimit cap : tier.budget().limits()) {
            if (cap.unit() == Unit.TOKENS && cap.isLong()) {
                // A call that runs alone books no more than is left, so that the last of a cap can be used.
                most = tier.budget().running() > 0
                        ? most
                        : Math.max(
                                estimate.input(),
                                Math.min(most, Math.floor(cap.limit().left(now))));
                tokens = most;
            }
        }
        return new Cost(attempts == 0 ? estimate.requests() : 0, tokens, estimate.input(), estimate.output());
    }

    /** When there is room for a cost, behind that of so many calls like it; null if there is now. */
    @Nullable
    Wait readyAt(Cost cost, double callsAhead, boolean needsSlot, Moment now) {
        Budget budget = tier.budget();
        Wait longest = needsSlot && budget.running() >= budget.slots()
                ? Wait.withNoKnownEnd(WaitCause.TENANT_LIMIT).in(tier.order())
                : null;
        for (KnownLimit cap : budget.limits()) {
            Limit limit = cap.limit();
            if (cap.isLong() && cap.unit() == Unit.TOKENS && cost.input() > limit.capacity()) {
                return Wait.withNoKnownEnd(WaitCause.TENANT_LIMIT).hopeless(Refusal.Reason.TENANT_LIMIT);
            }
            double amount = cost.in(cap.unit()) * budget.instances();
            Moment at =
                    limit.reaches(Math.min(limit.capacity(), amount) + (cap.isLong() ? 0 : callsAhead * amount), now);
            if (amount > 0 && at.isAfter(now)) {
                Wait wait = Wait.until(WaitCause.TENANT_LIMIT, at, TimeSource.LOCAL_SCHEDULE);
                // Running calls may yet give back tokens that they have booked.
                boolean settling = cap.unit() == Unit.TOKENS && budget.running() > 0;
                wait = !cap.isLong()
                        ? wait
                        : settling
                                ? Wait.withNoKnownEnd(WaitCause.TENANT_LIMIT)
                                : wait.hopeless(Refusal.Reason.TENANT_LIMIT);
                longest = wait.in(tier.order()).and(longest);
            }
        }
        return longest;
    }

    /** An attempt has ended. One that failed costs no tokens. Without usage or an answer, what was booked stands. */
    void settle(Cost booked, Demand demand, @Nullable Answer answer, Moment now) {
        double tokens = answer == null
                ? booked.tokens()
                : answer.usage() != null
                        ? ALL_TOKENS.charged(demand, answer.usage()).tokens()
                        : answer.diagnosis().kind() == Diagnosis.Kind.SUCCESS
                                        || Objects.equals(answer.diagnosis().status(), 200)
                                ? booked.tokens()
                                : 0;
        tier.budget().settle(tokens - booked.tokens(), now);
    }
}
