package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.usage.UsageStore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** Books a claim in the shared store, if there is one: first against its caps, and then in its scope. */
final class StoreBookings {

    /** After other instances' calls have left a cap no room. They may end at any time. */
    private static final double RETRY_SECONDS = 0.05;

    private final @Nullable SharedUsage usage;
    private final Claim claim;

    /** How many of the claim's accounts have granted it. */
    private final AtomicInteger booked = new AtomicInteger();

    private volatile @Nullable Booking scopes;

    StoreBookings(@Nullable SharedUsage usage, Claim claim) {
        this.usage = usage;
        this.claim = claim;
    }

    private record Booking(
            Cost cost, boolean urgent, boolean probe, Runnable then, BiConsumer<WaitCause, Double> otherwise)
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
        BudgetStore.Ledger ledger = claim.scope().ledger();
        if (claim.scope().releases(claim.place().target())) {
            granted.run();
        } else if (usage != null && booked.get() < claim.accounts().size()) {
            TenantAccount account = claim.accounts().get(booked.get());
            usage.book(
                    account,
                    new UsageStore.Booking(
                            claim.reservation(), claim.request().terms().nested()),
                    fits -> {
                        if (fits) {
                            booked.incrementAndGet();
                            book(granted, denied);
                        } else {
                            releaseCaps();
                            denied.accept(account.untilACallEnds().cause(), RETRY_SECONDS);
                        }
                    });
        } else if (ledger != null) {
            Booking booking = new Booking(claim.cost(), claim.isChat(), claim.probe(), granted, (cause, seconds) -> {
                releaseCaps();
                denied.accept(cause, seconds);
            });
            scopes = booking;
            ledger.book(booking);
        } else {
            granted.run();
        }
    }

    /** The attempt is over, or its call has left. */
    void release(boolean refused) {
        releaseCaps();
        Booking booking = scopes;
        if (booking != null) {
            requireNonNull(claim.scope().ledger()).release(booking, refused);
        }
    }

    private void releaseCaps() {
        for (int i = booked.getAndSet(0) - 1; i >= 0; i--) {
            requireNonNull(usage).release(claim.accounts().get(i), claim.reservation());
        }
    }
}
