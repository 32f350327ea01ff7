package dev.ratelimit.internal.admission;

import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Cost;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** Books a claim in the shared store, if there is one: first against its tenant's caps, and then in its scope. */
final class StoreBookings {

    private final AdmissionLock core;
    private final Claim claim;
    private volatile @Nullable Booking tenants;
    private volatile @Nullable Booking scopes;

    StoreBookings(AdmissionLock core, Claim claim) {
        this.core = core;
        this.claim = claim;
    }

    private record Booking(
            BudgetStore.Ledger ledger,
            Cost cost,
            boolean urgent,
            boolean probe,
            Runnable then,
            BiConsumer<WaitCause, Double> otherwise)
            implements BudgetStore.Booking {
        @Override
        public void granted() {
            then.run();
        }

        @Override
        public void denied(WaitCause cause, double retrySeconds) {
            otherwise.accept(cause, retrySeconds);
        }
    }

    /** Exactly one of the two runs. {@code denied} hears the cause, and the seconds until it is worth asking again. */
    void book(Runnable granted, BiConsumer<WaitCause, Double> denied) {
        TenantAccount tenant = claim.tenant();
        BudgetStore.Ledger ledger = tenant == null ? null : tenant.shared();
        if (ledger == null) {
            bookScope(granted, denied);
            return;
        }
        Booking booking = new Booking(
                ledger,
                claim.tenantCost(),
                true,
                false,
                () -> bookScope(granted, denied),
                (cause, seconds) -> denied.accept(cause == WaitCause.STORE ? cause : WaitCause.TENANT_LIMIT, seconds));
        tenants = booking;
        ledger.book(booking);
    }

    private void bookScope(Runnable granted, BiConsumer<WaitCause, Double> denied) {
        BudgetStore.Ledger ledger = claim.scope().ledger();
        if (ledger == null) {
            granted.run();
            return;
        }
        Booking booking =
                new Booking(ledger, claim.cost(), claim.isChat(), claim.probe(), granted, (cause, seconds) -> {
                    refundTenant();
                    denied.accept(cause, seconds);
                });
        scopes = booking;
        ledger.book(booking);
    }

    /** Both were granted, but the call has left. */
    void cancel() {
        refundTenant();
        release(scopes, true);
    }

    private void refundTenant() {
        TenantAccount tenant = claim.tenant();
        if (tenant != null && tenants != null) {
            core.change(now -> tenant.tier().budget().owe(claim.tenantCost().times(-1)));
            release(tenants, false);
        }
    }

    /** The attempt is over. */
    void release(boolean refused) {
        release(tenants, false);
        release(scopes, refused);
    }

    private static void release(@Nullable Booking booking, boolean refused) {
        if (booking != null) {
            booking.ledger.release(booking, refused);
        }
    }
}
