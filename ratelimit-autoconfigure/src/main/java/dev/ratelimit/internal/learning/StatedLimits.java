package dev.ratelimit.internal.learning;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Moment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Keeps one scope's stated limits in step with its responses. */
final class StatedLimits {

    /** While a limit is far from spent, a reading this soon after the last adds nothing worth the work. */
    private static final double FRESH_SECONDS = 0.05;

    private static final double LIFE_SECONDS = 600;

    private final Budget budget;
    private final AttemptLog log;
    private final Map<String, StatedLimit> limits = new HashMap<>(0);

    private TokenCosts costs;
    private boolean capDisproved;

    StatedLimits(Budget budget, AttemptLog log, ChargingRule rule) {
        this.budget = budget;
        this.log = log;
        this.costs = TokenCosts.of(rule);
    }

    TokenCosts costs() {
        return costs;
    }

    @Nullable
    Double othersShare(String key) {
        StatedLimit stated = limits.get(key);
        return stated == null ? null : stated.others().now();
    }

    void used(Demand demand, Cost charged) {
        costs = costs.after(demand, charged);
    }

    void read(Answer answer, Sent sent, int running, Moment now) {
        for (Reading reading : answer.readings()) {
            if (reading.remaining() == null || isSum(reading, answer.readings())) {
                continue;
            }
            StatedLimit before = find(reading);
            if (before != null
                    && before.confirmed()
                    && sent.took()
                    && reading.remaining()
                            > Math.max(before.capacity() / 2, before.level().amount() - before.capacity() / 100)
                    && sent.at().since(before.level().at()) < FRESH_SECONDS) {
                continue;
            }
            HeaderEstimator.Observation seen =
                    new HeaderEstimator.Observation(reading, sent, answer.receivedAt(), running);
            StatedLimit same = before != null && Objects.equals(reading.limit(), before.capacity()) ? before : null;
            if ((before == null || sent.number() > before.number()) && reading.limit() != null) {
                weighCap(same, seen);
            }
            StatedLimit after = HeaderEstimator.next(before, seen, spending());
            if (!after.equals(before)) {

                remove(known -> before != null
                        && !before.key().equals(after.key())
                        && known.key().equals(before.key()));
                put(after, now);
            }
        }
    }

    private void put(StatedLimit stated, Moment now) {
        budget.put(log.lessUnsent(stated.known(spending()), now), now);
        if (budget.limit(stated.key()) != null) {
            limits.put(stated.key(), stated);
        }
    }

    /** The same header with the same limit is the same quota, whichever window this one reading suggests. */
    private @Nullable StatedLimit find(Reading reading) {
        String key = HeaderEstimator.key(reading);
        StatedLimit known = limits.get(key);
        StatedLimit other =
                known != null ? null : limits.get(key.endsWith(":long") ? key.replace(":long", "") : key + ":long");
        return other != null && Objects.equals(reading.limit(), other.capacity()) ? other : known;
    }

    /** A token dimension that only adds up the input and output ones is no limit of its own. */
    private static boolean isSum(Reading reading, List<Reading> all) {
        double parts = 0;
        for (Reading other : all) {
            parts += other.unit().compareTo(Unit.TOKENS) > 0 ? requireNonNullElse(other.limit(), 0.0) : 0;
        }
        return reading.unit() == Unit.TOKENS && reading.limit() != null && reading.limit() == parts;
    }

    /** A neighbour can mimic a charge for output caps but not its absence, so "not charged" stands until a refusal says otherwise. */
    private void weighCap(@Nullable StatedLimit before, HeaderEstimator.Observation seen) {
        Sent sent = seen.sent();
        double cap = sent.demand().outputCap();
        if (seen.reading().unit() != Unit.TOKENS || cap == 0) {
            return;
        }
        if (!sent.took()) {
            boolean onlyByCap = seen.remaining() > 1.5 * sent.booked().input()
                    && seen.remaining() < sent.booked().input() + cap;
            costs = onlyByCap && sent.kind() != Diagnosis.Kind.REQUEST_RATE ? costs.withCapCharged(true) : costs;
            return;
        }
        if (capDisproved) {
            return;
        }
        HeaderEstimator.Shortfall shortfall =
                HeaderEstimator.shortfall(before, seen, new Spending(costs.withCapCharged(false), log));
        double caps = HeaderEstimator.shortfall(before, seen, new Spending(costs.withCapCharged(true), log))
                        .spent()
                - shortfall.spent();
        if (caps > 2 * shortfall.noise() + 2 * cap
                || requireNonNull(seen.reading().limit()) - seen.remaining() < cap / 2) {
            capDisproved = shortfall.amount() < caps / 2;
            boolean matches = before != null && Math.abs(shortfall.amount() / caps - 1) < 0.15;
            costs = capDisproved || matches ? costs.withCapCharged(matches) : costs;
        }
    }

    /** Whether the refusal's own headers show a limit that had no room for the call. */
    boolean explain(Answer answer, Sent sent) {
        for (Reading reading : answer.readings()) {
            double needed = reading.unit() == Unit.REQUESTS
                    ? 1
                    : 1.5 * costs.estimate(sent.demand()).in(reading.unit());
            if (reading.remaining() != null && reading.remaining() - reading.rounding() < needed) {
                return true;
            }
        }
        return false;
    }

    /** A call has succeeded that these limits forbade, and no header of its own has renewed them. */
    void disproved(Sent sent, boolean probe, Moment now) {
        remove(known -> (probe || !known.firm())
                && sent.at().isAfter(known.knownAt())
                && known.limit().left(now) < 0);
    }

    void expire(Moment now) {
        remove(known -> now.since(known.knownAt()) > known.windowSeconds() + LIFE_SECONDS);
    }

    void remove(Predicate<KnownLimit> gone) {
        if (budget.remove(known -> known.source() == KnownLimit.Source.HEADER && gone.test(known))) {
            limits.keySet().removeIf(key -> budget.limit(key) == null);
        }
    }

    /** Whether a stated limit is more than half spent. */
    boolean isNear(Moment now) {
        for (KnownLimit known : budget.limits()) {
            if (known.source() == KnownLimit.Source.HEADER
                    && known.limit().left(now) < known.limit().capacity() / 2) {
                return true;
            }
        }
        return false;
    }

    boolean hasWindow() {
        return limits.values().stream().anyMatch(stated -> stated.refill() != Reading.Refill.CONTINUOUS);
    }

    /** The least that the stated limits of a unit allow in a second; 0 if there are none. */
    double perSecond(Unit unit) {
        double least = 0;
        for (StatedLimit stated : limits.values()) {
            least = stated.unit() == unit && (least == 0 || stated.perSecond() < least) ? stated.perSecond() : least;
        }
        return least;
    }

    private Spending spending() {
        return new Spending(costs, log);
    }
}
