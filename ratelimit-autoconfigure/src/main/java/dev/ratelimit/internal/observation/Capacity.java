package dev.ratelimit.internal.observation;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Scope;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.KnownLimit;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;

/**
 * How one key and model's demand compares with its limits, since the application started.
 *
 * @param refused by a rate limit
 * @param waited the calls that waited for a limit
 * @param othersShare the largest share of a stated limit that someone else was seen to use
 * @param text all of it in sentences, for a request for more quota
 */
record Capacity(
        Scope scope,
        long calls,
        long refused,
        long waited,
        double waitSeconds,
        double longestWaitSeconds,
        double othersShare,
        List<Need> needs,
        String text) {

    /** A smaller share may be an error in our own count. */
    private static final double LEAST_SHARE = 0.05;

    /**
     * One limit. All figures are for a minute.
     *
     * @param limit absent if none is known
     * @param needed the peak and what others used, if that is above the limit and has held calls up
     */
    record Need(
            String unit,
            long peak,
            @Nullable Long limit,
            @Nullable Long needed) {}

    static Capacity of(Scope scope, ScopeRecord.Demand demand) {
        double others = demand.othersShare() < LEAST_SHARE ? 0 : demand.othersShare();
        List<Need> needs = Arrays.stream(Unit.values())
                .map(unit -> need(unit, demand, others))
                .filter(Objects::nonNull)
                .toList();
        StringBuilder text = new StringBuilder(
                ScopeStatus.name(scope) + ", key " + scope.account() + ": " + ScopeStatus.calls(demand.calls()) + ".");
        for (Need need : needs) {
            text.append(format(" At its peak it asked for %,d %s a minute", need.peak, need.unit))
                    .append(
                            need.limit == null
                                    ? "; no limit is known."
                                    : format(", against a limit of %,d.", need.limit));
        }
        text.append(others == 0 ? "" : format(" Someone else used up to %.0f%% of the limit.", 100 * others));
        text.append(demand.refused() == 0 ? "" : format(" The provider refused %,d requests.", demand.refused()));
        text.append(
                demand.waited() == 0
                        ? ""
                        : format(
                                " Calls waited for a limit %,d times, for %,.0f s in all and %,.0f s at the longest.",
                                demand.waited(), demand.waitSeconds(), demand.longestWaitSeconds()));
        List<String> more = needs.stream()
                .filter(need -> need.needed != null)
                .map(need -> format("%,d %s", requireNonNull(need.needed), need.unit))
                .toList();
        text.append(
                more.isEmpty()
                        ? (demand.waited() == 0
                                ? ""
                                : " The peak leaves out work that was held back, such as a batch's further items.")
                        : " A limit of " + String.join(" and ", more) + " a minute would have covered the peak.");
        return new Capacity(
                scope,
                demand.calls(),
                demand.refused(),
                demand.waited(),
                demand.waitSeconds(),
                demand.longestWaitSeconds(),
                others,
                needs,
                text.toString());
    }

    private static @Nullable Need need(Unit unit, ScopeRecord.Demand demand, double others) {
        long peak = Math.round(demand.peakCalls()
                * (unit == Unit.REQUESTS
                        ? Math.max(1, demand.meanCost().requests())
                        : demand.meanCost().in(unit)));
        OptionalDouble limit = demand.limits().stream()
                .filter(known -> known.unit() == unit && known.windowSeconds() <= Hold.LONG_SECONDS)
                .mapToDouble(known -> known.limit() * 60 / known.windowSeconds())
                .min();
        String name = KnownLimit.label(unit).replace('-', ' ');
        if (limit.isEmpty()) {
            return unit == Unit.REQUESTS ? new Need(name, peak, null, null) : null;
        }
        double needed = peak + others * limit.getAsDouble();
        return new Need(
                name,
                peak,
                Math.round(limit.getAsDouble()),
                demand.waited() + demand.refused() > 0 && needed > limit.getAsDouble()
                        ? (Long) (long) Math.ceil(needed)
                        : null);
    }

    @SuppressWarnings("AnnotateFormatMethod")
    private static String format(String pattern, Object... values) {
        return String.format(Locale.ROOT, pattern, values);
    }
}
