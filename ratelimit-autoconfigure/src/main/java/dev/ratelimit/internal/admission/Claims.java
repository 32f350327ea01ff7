package dev.ratelimit.internal.admission;

import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.usage.Reservation;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Takes what a call needs from its budgets once the gates let it go, and frees that again. It runs under admission's lock. */
final class Claims {

    private final double backgroundShare;
    private final Scopes scopes;
    private final TenantLedger tenants;
    private final Queues queues;
    private final Choice choice;

    Claims(AdmissionSettings settings, Scopes scopes, TenantLedger tenants, Queues queues, Choice choice) {
        this.choice = choice;
        this.backgroundShare = settings.backgroundShare();
        this.scopes = scopes;
        this.tenants = tenants;
        this.queues = queues;
    }

    Claim take(Waiter.Place place, Applicant call, boolean probe, boolean paced, Moment now) {
        ScopeState scope = call.scope();
        Waiter waiter = place.waiter();
        queues.remove(waiter, place, now);
        waiter.claiming(true);
        choice.chosen(place, now);
        long claimedAt = waiter.accounts().isEmpty() ? 0 : tenants.millis();
        Claim claim = new Claim(
                place,
                scope,
                scopes.pool(place.queue()),
                Claim.steps(scope),
                call.cost(),
                place.reservation(scope.learner().costs()),
                claimedAt,
                probe,
                paced);
        // From here the claim keeps its scope and its accounts open, whatever becomes of the call.
        scopes.use(scope.spec(), place.queue().pool(), now);
        claim.accounts().forEach(account -> account.use(account.tenant()).reserve(claim.reservation(), claimedAt, now));
        claim.charge(1, now);
        claim.markUnsent(1);
        claim.scope().path().forEach(tier -> tier.budget().takeSlot());
        scope.learner().ramp().take(1, now);
        if (place.queue().sharedOut()) {
            scope.path().forEach(tier -> tier.backgroundStarted(call.cost(), backgroundShare, now));
        }
        if (claim.pool() != null) {
            claim.pool().budget().takeSlot();
        }
        return claim;
    }

    /** For observe mode, which takes only a slot of the model's. Null if there is no room for the scope. */
    @Nullable
    Claim observe(Request request, Moment now) {
        Request.Target target = request.targets().getFirst();
        if (!scopes.use(target.spec(), null, now)) {
            return null;
        }
        ScopeState scope = scopes.get(target.spec().scope());
        Waiter.Place place = new Waiter(request, decision -> {}, now)
                .addPlace(target, QueueKey.firstAttempts(target.spec().scope()));
        return new Claim(
                place,
                scope,
                null,
                List.of(),
                scope.learner().costs().estimate(request.terms().demand()),
                Reservation.NONE,
                0,
                false,
                false);
    }

    void sent(Claim claim, Moment now) {
        claim.markUnsent(-1);
        claim.scope().path().forEach(tier -> served(tier, claim, now));
        claim.accounts().forEach(account -> account.order().served(now));
        if (claim.pool() != null) {
            served(claim.pool(), claim, now);
        }
    }

    private static void served(Tier tier, Claim claim, Moment now) {
        tier.order().served(now);
        if (claim.isChat()) {
            tier.budget().noteChat(claim.cost(), now);
        }
    }

    /** The call is not sent after all. */
    void undo(Claim claim, Moment now) {
        claim.markUnsent(-1);
        claim.charge(-1, now);
        claim.scope().learner().ramp().take(-1, now);
        if (claim.place().queue().sharedOut()) {
            claim.scope().path().forEach(tier -> tier.backgroundUnsent(claim.cost(), backgroundShare));
        }
        leaveConnection(claim);
        release(claim, now);
    }

    void leaveConnection(Claim claim) {
        if (claim.pool() != null) {
            claim.pool().budget().releaseSlot();
            queues.wake(claim.pool().order().first());
        }
    }

    /** The claim's attempt is over. */
    void release(Claim claim, Moment now) {
        if (claim.place().queue().sharedOut()) {
            claim.scope().path().forEach(Tier::backgroundEnded);
        }
        for (Tier tier : claim.isObserved()
                ? claim.scope().path().subList(0, 1)
                : claim.scope().path()) {
            tier.budget().releaseSlot();
            queues.wake(tier.order().first());
        }
        queues.wake(claim.scope());
        scopes.leave(claim.place().queue(), now);
        for (TenantAccount account : claim.accounts()) {
            account.release(claim.reservation(), now);
            queues.wake(account.order().first());
            account.leave();
        }
    }
}
