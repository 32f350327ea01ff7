package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.budget.Moment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Asks every gate about a call. Admission and the forecast both do so here, so they cannot disagree. */
final class Gates {

    private final List<Gate> all;
    private final ClientBacklog clients;

    Gates(AdmissionSettings settings, ClientBacklog clients) {
        this.clients = clients;
        all = List.of(
                new PauseGate(),
                new HoldGate(),
                new RetryGate(),
                new BackgroundShareGate(settings.backgroundShare()),
                new SlotGate(),
                new ServerQueueGate(),
                new LimitGate(),
                new RampGate());
    }

    /** What holds a call back longest, over all its tiers. */
    @Nullable
    Wait longest(Applicant call, Moment now) {
        Wait longest = null;
        for (Tier tier : call.scope().path()) {
            Wait wait = at(tier, call, now);
            longest = wait == null ? longest : wait.and(longest);
        }
        return longest;
    }

    /**
     * For the head of a queue: the wait at the first tier that holds it back. A wait whose next look is due lets the call
     * go as a probe.
     */
    @Nullable
    Wait first(Applicant call, QueueOrder.Turn turn, @Nullable Tier pool, Moment now) {
        Wait probed = null;
        List<Tier> path = call.scope().path();
        int tiers = path.size() + (pool != null && call.isCautious() ? 1 : 0);
        for (int i = 0; i < tiers; i++) {
            Tier tier = i < path.size() ? path.get(i) : requireNonNull(pool);
            QueueOrder order = tier.order();
            if (order.isBefore(turn)
                    && call.terms().exemption() != Request.Exemption.SLOTS
                    && (call.isCautious() || !order.waitsForCaution())) {
                return Wait.behind(order);
            }
            Wait wait = at(tier, call, now);
            if (wait != null && wait.nextLook().isAfter(now)) {
                return tier == pool ? wait.asCaution() : wait;
            }
            probed = wait == null ? probed : wait;
        }
        if (probed == null || call.mayProbe(now)) {
            Wait busy = call.isCautious() ? clients.readyAt(turn, now) : null;
            return busy != null ? busy : probed;
        }
        // It gives up its turn, so that a call which may be the probe gets there.
        return probed.in(null).lookingAgainAt(now.plus(Wait.LOOK_AGAIN_SECONDS));
    }

    /** The wait for the client's connections alone. */
    @Nullable
    Wait connections(Applicant call, @Nullable Tier pool, Moment now) {
        Wait wait = pool == null ? null : new SlotGate().readyAt(call, pool, now);
        return wait == null ? null : wait.asCaution();
    }

    private @Nullable Wait at(Tier tier, Applicant call, Moment now) {
        Wait longest = null;
        for (Gate gate : all) {
            Wait wait = gate.readyAt(call, tier, now);
            if (wait != null && (call.isCautious() || !wait.caution())) {
                longest = longest == null ? wait : longest.and(wait);
            }
        }
        return longest;
    }
}
