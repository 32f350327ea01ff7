package dev.ratelimit.internal.admission;

import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.learning.Learner;
import org.jspecify.annotations.Nullable;

/** The limits on requests and tokens, whatever their kind and source. */
final class LimitGate implements Gate {

    @Override
    public @Nullable Wait readyAt(Applicant call, Tier tier, Moment now) {
        Wait longest = null;
        for (KnownLimit known : tier.budget().limits()) {
            Wait wait = call.cost().in(known.unit()) == 0
                    ? null
                    : call.wantsCertainty() ? certain(call, known, now) : expected(call, tier, known, now);
            longest = wait == null ? longest : wait.in(tier.order()).and(longest);
        }
        return longest;
    }

    private static @Nullable Wait expected(Applicant call, Tier tier, KnownLimit known, Moment now) {
        Limit limit = known.limit();
        Learner learner = call.scope().learner();
        double amount = call.cost().in(known.unit()) * tier.budget().instances();
        // A call that is larger than the limit goes when that is full.
        double needed = Math.min(limit.capacity(), amount + Headroom.of(call, tier, known, amount, now));
        Moment fitsAt = limit.reaches(call.ahead().in(known.unit()) + needed, now);
        if (!fitsAt.isAfter(now)) {
            return null;
        }
        Wait wait = Wait.forLimit(known, fitsAt);
        if (limit.reaches(Math.min(limit.capacity(), amount), now).isAfter(now)
                || tier.budget().hold(now) != null) {
            return wait.lookingAgainAt(learner.probeAt(known, amount, fitsAt, !call.isCautious(), now));
        }
        // Only the headroom is missing. In a window that shrinks with time.
        if (!limit.refillsSteadily()) {
            return wait.lookingAgainAt(now.plus(Wait.LOOK_AGAIN_SECONDS));
        }
        // A bucket can be probed only when it is empty, and its headroom is soon back.
        Moment probeAt =
                known.source() == KnownLimit.Source.LEARNED && call.mayProbe(now) ? learner.probeAt(now) : Moment.NEVER;
        return probeAt.isAfter(now) ? wait.lookingAgainAt(probeAt) : null;
    }

    /** The least that the wait will be: estimates of tokens may be twice too high, and a neighbour may leave. */
    private static @Nullable Wait certain(Applicant call, KnownLimit known, Moment now) {
        Limit limit = known.limit();
        double amount = known.unit() == Unit.REQUESTS
                ? call.ahead().requests()
                        + Math.min(limit.capacity(), call.cost().requests())
                : Math.min(limit.capacity(), call.cost().in(known.unit()) / 2);
        // A provider's limit is in debt only by calls that it may yet refuse.
        Moment at = limit.reaches(amount + (known.isProviders() ? Math.min(0, limit.left(now)) : 0), now);
        at = limit.refillsSteadily()
                ? now.plus(at.since(now) * limit.perSecond() * known.windowSeconds() / known.perWindow())
                : at;
        boolean trusted = known.firm()
                && !call.scope().awaitsProbe()
                && call.scope().learner().probeAt(known, amount, at, false, now).isAfter(now);
        return trusted && at.isAfter(now) ? Wait.forLimit(known, at) : null;
    }
}
