package dev.ratelimit.learning;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.Bucket;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.budget.Cost;
import dev.ratelimit.budget.Demand;
import dev.ratelimit.budget.KnownLimit;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Unit;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Keeps one scope's stated limits in step with its responses, and with the scopes that share its quota. */
final class StatedLimits {

    /** While a limit is far from spent, a reading this soon after the last adds nothing worth the work. */
    private static final double FRESH_SECONDS = 0.05;

    private static final double LIFE_SECONDS = 600;

    private final Budget budget;
    private final AttemptLog log;
    private final Map<String, StatedLimit> limits = new HashMap<>(0);
    private Set<StatedLimits> siblings = Set.of();
    private TokenCosts costs;
    private boolean capDisproved;
    private @Nullable Integer organisation;

    StatedLimits(Budget budget, AttemptLog log, ChargingRule rule) {
        this.budget = budget;
        this.log = log;
        this.costs = TokenCosts.of(rule);
    }

    TokenCosts costs() {
        return costs;
    }

    Set<StatedLimits> siblings() {
        return siblings;
    }

    String name() {
        return budget.name();
    }

    void used(Demand demand, Cost charged) {
        costs = costs.after(demand, charged);
    }

    /** Our calls count against the limits of those that share our quota. */
    void sent(Cost cost, boolean chat, Moment now) {
        for (StatedLimits sibling : siblings) {
            sibling.budget.charge(known -> known.source() == KnownLimit.Source.HEADER, cost, now);
            if (chat) {
                sibling.budget.noteChat(cost, now);
            }
        }
    }

    /** {@code neighbours} are the provider's other scopes that have been busy lately. */
    void read(Answer answer, Sent sent, int running, Collection<StatedLimits> neighbours, Moment now) {
        organisation = answer.organisation() != null ? answer.organisation() : organisation;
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
                findSiblings(same, seen, neighbours, now);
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
        budget.put(stated.known(spending()), now);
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
        return reading.unit() == Unit.TOKENS
                && reading.limit() != null
                && reading.limit()
                        == all.stream()
                                .filter(other -> other.unit().compareTo(Unit.TOKENS) > 0)
                                .mapToDouble(other -> requireNonNullElse(other.limit(), 0.0))
                                .sum();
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
                HeaderEstimator.shortfall(before, seen, new Spending(costs.withCapCharged(false), log, List.of()));
        double caps = HeaderEstimator.shortfall(before, seen, new Spending(costs.withCapCharged(true), log, List.of()))
                        .spent()
                - shortfall.spent();
        if (caps > 2 * shortfall.noise() + 2 * cap
                || requireNonNull(seen.reading().limit()) - seen.remaining() < cap / 2) {
            capDisproved = shortfall.amount() < caps / 2;
            boolean matches = before != null && Math.abs(shortfall.amount() / caps - 1) < 0.15;
            costs = capDisproved || matches ? costs.withCapCharged(matches) : costs;
        }
    }

    private void findSiblings(
            @Nullable StatedLimit before,
            HeaderEstimator.Observation seen,
            Collection<StatedLimits> neighbours,
            Moment now) {
        Reading reading = seen.reading();
        if ((neighbours.size() < 2 && siblings.isEmpty())
                || reading.unit() == Unit.OUTPUT_TOKENS
                || (reading.refill() != Reading.Refill.CONTINUOUS && before == null)) {
            return;
        }
        HeaderEstimator.Shortfall shortfall = HeaderEstimator.shortfall(before, seen, own());
        // A limit that refills as fast as it is spent shows nothing of who spends it.
        if (seen.remaining() > requireNonNull(reading.limit()) * 0.95) {
            return;
        }
        Map<StatedLimits, Double> sent = new LinkedHashMap<>();
        Stream.concat(siblings.stream(), neighbours.stream())
                .filter(other -> other != this && other.mayShare(this, reading))
                .forEach(other -> sent.put(
                        other,
                        other.own()
                                .between(
                                        reading.unit(),
                                        shortfall.from(),
                                        seen.sent().at())));
        Set<StatedLimits> found =
                SharedQuota.find(shortfall, seen.sent().booked().in(reading.unit()), sent, siblings);
        if (!found.equals(siblings)) {
            leave();
            Set<StatedLimits> group = new LinkedHashSet<>(sent.keySet());
            group.retainAll(found);
            group.add(this);
            group.forEach(StatedLimits::leave);
            group.forEach(member -> member.siblings = group.stream()
                    .filter(other -> other != member)
                    .collect(Collectors.toCollection(LinkedHashSet::new)));
            group.forEach(member -> List.copyOf(member.limits.values()).forEach(stated -> member.put(stated, now)));
        }
    }

    private boolean mayShare(StatedLimits other, Reading reading) {
        StatedLimit own = find(reading);
        boolean strangers =
                organisation != null && other.organisation != null && !organisation.equals(other.organisation);
        return !strangers && (own == null ? limits.isEmpty() : Objects.equals(reading.limit(), own.capacity()));
    }

    void leave() {
        siblings.forEach(sibling -> sibling.siblings.remove(this));
        siblings = Set.of();
    }

    /** Whether the refusal's own headers, or those just before it, show a limit that had no room for the call. */
    boolean explain(Answer answer, Sent sent, Moment now) {
        for (Reading reading : answer.readings()) {
            double needed = reading.unit() == Unit.REQUESTS
                    ? 1
                    : 1.5 * costs.estimate(sent.demand()).in(reading.unit());
            if (reading.remaining() != null && reading.remaining() - reading.rounding() < needed) {
                return true;
            }
        }
        boolean nearlySpent = false;
        for (KnownLimit known : answer.readings().isEmpty() ? budget.limits() : List.<KnownLimit>of()) {
            double left = known.limit().left(now);
            if (known.source() == KnownLimit.Source.HEADER
                    && known.firm()
                    && left
                            < Math.max(
                                    sent.booked().in(known.unit()),
                                    known.limit().capacity() / 20)) {
                known.limit().take(Math.max(0, left), now);
                // Once is our count being off. If it has not helped, something else is refusing.
                nearlySpent = log.since(known.knownAt()).stream()
                                .filter(earlier -> !earlier.took() && sent.at().isAfter(earlier.endedAt()))
                                .count()
                        < 2;
            }
        }
        return nearlySpent;
    }

    /** A call has succeeded that these limits forbade, and no header of its own has renewed them. */
    void disproved(Sent sent, boolean test, Moment now) {
        remove(known -> (test || !known.firm())
                && sent.at().isAfter(known.knownAt())
                && known.limit().left(now) < 0);
    }

    void expire(Moment now) {
        remove(known -> now.since(known.knownAt()) > known.windowSeconds() + LIFE_SECONDS);
    }

    void remove(Predicate<KnownLimit> gone) {
        budget.remove(known -> known.source() == KnownLimit.Source.HEADER && gone.test(known));
        limits.keySet().removeIf(key -> budget.limit(key) == null);
    }

    /** Whether a stated bucket is more than half spent. */
    boolean isNear(Moment now) {
        for (KnownLimit known : budget.limits()) {
            if (known.source() == KnownLimit.Source.HEADER
                    && known.limit() instanceof Bucket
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

    private Spending own() {
        return new Spending(costs, log, List.of());
    }

    private Spending spending() {
        return siblings.isEmpty()
                ? own()
                : own().with(siblings.stream().map(StatedLimits::own).toList());
    }
}
