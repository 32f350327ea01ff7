package dev.ratelimit.internal.learning;

import dev.ratelimit.budget.Unit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.function.DoubleConsumer;
import java.util.function.Function;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * From a log of attempts to the limits that no header reports.
 *
 * <p>Every {@link Measure} of load is scored by how well a threshold on it separates refusals from acceptances.
 * "Refusals come at random" competes, and wins unless another fits far better; then nothing is throttled. What the
 * provider says (a hint, the name of a quota, a rate in its headers) weighs in from the start. If the latest refusals do not fit what
 * the older ones showed, the limit has changed and only the latest count.
 */
public final class RefusalEstimator {

    /** The score that a limit needs. Among a few hundred measures, one reaches a lower score by chance. */
    private static final double CONVINCING = 7;

    /** Each refusal that a limit leaves to chance raises that score, up to this much: chance may explain the rest too. */
    private static final double MOST_DOUBT = 7;

    /** A limit that has fallen refuses at least this share of the calls, which shedding seldom does. */
    private static final double FALLEN_SHARE = 0.25;

    /** The refusals that are weighed, and how many of the latest may overrule the rest. */
    private static final int MOST_REFUSALS = 48;

    private static final int LATEST_REFUSALS = 6;

    /** So many successes that a limit forbids are its end. A few pass whenever a neighbour on the same limit pauses. */
    private static final int DISPROOF = 8;

    /** What it adds to a score that the limit was to be expected. */
    private static final double EXPECTED = 2;

    /** Rates that differ by less than this share are the same. */
    private static final double SAME = 0.03;

    /** Hints are rounded to whole seconds, so a shorter one fits anything. */
    private static final double HINT_ROUNDING_SECONDS = 2.5;

    private static final double[] CLOCK_WINDOWS = {60, 10, 1, 5, 30, 300, 600};
    private static final double LONGEST_WINDOW_SECONDS = AttemptLog.KEEP_SECONDS / 2;

    /** Neighbouring candidates differ by this factor, before the best is narrowed down. */
    private static final double STEP = 1.25;

    /**
     * What the log shows.
     *
     * @param randomShare the share of attempts that are refused for no limit
     * @param outdated the attempts up to this number met a limit that has since changed
     */
    public record Findings(List<Explanation> limits, double randomShare, long outdated, Timeline log) {}

    private final Timeline log;

    /** Measures that have explained refusals on several occasions, which the log may no longer hold. */
    private final List<Measure> proven;

    private RefusalEstimator(Timeline log, List<Measure> proven) {
        this.proven = proven;
        this.log = log;
    }

    static Findings fit(Timeline log, List<Measure> proven) {
        return new RefusalEstimator(log, proven).findings(log.evidence(), 0);
    }

    private Findings findings(int[] all, long outdated) {
        int[] refused = Arrays.copyOfRange(all, Math.max(0, all.length - MOST_REFUSALS), all.length);
        // Only successes tell where a limit is, and a long run of refusals has none.
        int from = refused.length < all.length ? Math.min(refused[0], log.startOfLastAccepted(MOST_REFUSALS)) : 0;
        List<Explanation> limits = new ArrayList<>();
        // A provider may have two hidden limits, such as a rate and a cap on running calls.
        for (Explanation next = best(from, refused, 0);
                next != null && limits.size() < 2;
                next = best(from, refused, 0)) {
            Explanation found = next;
            if (found.forbidden() >= DISPROOF) {
                // That limit is gone, so only the refusals since then count.
                int last = found.last();
                return findings(
                        Arrays.stream(all).filter(i -> i > last).toArray(),
                        log.attempts.get(last).number());
            }
            if (limits.stream().anyMatch(found::isRivalOf)) {
                break;
            }
            limits.add(found);
            refused = Arrays.stream(refused)
                    .filter(i -> Arrays.binarySearch(found.explained(), i) < 0)
                    .toArray();
        }
        int start = all.length > LATEST_REFUSALS ? all[all.length - LATEST_REFUSALS] : log.size;
        int lately = (int) Arrays.stream(refused).filter(i -> i >= start).count();

        if (lately > LATEST_REFUSALS / 2 && LATEST_REFUSALS > FALLEN_SHARE * (log.size - start)) {
            // Where no limit has ever been proven, it is likelier that these came by chance like the earlier ones.
            Explanation changed = best(
                    start,
                    Arrays.copyOfRange(all, all.length - LATEST_REFUSALS, all.length),
                    proven.isEmpty() ? refused.length - lately : 0);
            if (changed != null
                    && changed.forbidden() < DISPROOF
                    && changed.explained().length >= LATEST_REFUSALS - 1) {
                return new Findings(
                        List.of(changed),
                        0,
                        limits.isEmpty() ? outdated : log.attempts.get(start).number() - 1,
                        log);
            }
        }
        // A run of refusals is trouble and not chance, and one refusal among few calls is no rate.
        long scattered = Arrays.stream(refused)
                .filter(i -> i + 1 < log.size && log.isAccepted(i + 1))
                .count();
        return new Findings(limits, (double) Math.max(0, scattered - 1) / (log.size - from), outdated, log);
    }

    /** {@code byChance} are earlier refusals that no limit explains. */
    private @Nullable Explanation best(int from, int[] refused, int byChance) {
        int[] accepted = IntStream.range(from, log.size).filter(log::isAccepted).toArray();
        Explanation best = null;
        for (Measure.Kind kind : Measure.Kind.values()) {
            for (Measure family : List.of(
                    new Measure(kind, Unit.REQUESTS, 0, false),
                    new Measure(kind, Unit.REQUESTS, 0, true),
                    new Measure(kind, Unit.TOKENS, 0, false))) {

                if (!family.makesSense()) {
                    continue;
                }
                Loads loads = new Loads(log, family);
                int[] own = Arrays.stream(refused)
                        .filter(i -> family.admits(log.attempts.get(i).kind()) && loads.cost[i] > 0)
                        .toArray();
                // Refusals of one call count once.
                // One is enough for a proven limit, whose others a busy log soon loses.
                long calls = Arrays.stream(own)
                        .mapToLong(i -> log.attempts.get(i).call())
                        .distinct()
                        .count();
                Explanation found =
                        calls >= (proven(family).findAny().isPresent() ? 1 : 2) ? narrowed(loads, accepted, own) : null;
                // The plainer and the commoner kind wins a tie.
                found = found == null
                        ? null
                        : found.plus(-0.1 * kind.ordinal()
                                - (family.isPlain() ? 0 : 1)
                                - Math.min(MOST_DOUBT, byChance + refused.length - found.explained().length));
                best = found != null && found.score() > (best == null ? CONVINCING : best.score()) ? found : best;
            }
        }
        return best;
    }

    /** Tries a family's candidates, and then ever finer steps around the best. */
    private @Nullable Explanation narrowed(Loads loads, int[] accepted, int[] refused) {
        Measure family = loads.family;
        List<Explanation> tried = new ArrayList<>();
        DoubleConsumer attempt = parameter -> {
            Explanation found = Explanation.best(loads, parameter, accepted, refused);
            if (found != null) {
                tried.add(found.plus(expectation(found) - found.rarity()));
            }
        };
        candidates(loads, refused).forEach(attempt);
        proven(family).forEach(attempt);

        for (double width = Math.log(STEP); family.hasFreeParameter() && !tried.isEmpty() && width > 0.01; width /= 4) {
            double centre = choose(tried).measure().parameter();
            for (int i = 1; i < 4; i++) {
                attempt.accept(centre * Math.exp(width * i / 4));
                attempt.accept(centre * Math.exp(-width * i / 4));
            }
        }
        return tried.isEmpty() ? null : choose(tried);
    }

    /** The parameters with which a family has been proven. */
    private DoubleStream proven(Measure family) {
        return proven.stream().filter(measure -> measure.with(0).equals(family)).mapToDouble(Measure::parameter);
    }

    /** Of those that fit equally well, one on the slow side of the middle: too slow costs a probe, and too fast a run of refusals. */
    private static Explanation choose(List<Explanation> tried) {
        double top = tried.stream().mapToDouble(Explanation::score).max().orElseThrow();
        List<Explanation> equal =
                tried.stream().filter(each -> each.score() > top - 0.01).toList();
        Measure.Kind kind = equal.get(0).measure().kind();
        if (!equal.getFirst().measure().hasFreeParameter()) {
            return equal.get(0);
        }
        DoubleSummaryStatistics range =
                equal.stream().mapToDouble(each -> each.measure().parameter()).summaryStatistics();
        double wanted = kind == Measure.Kind.BUCKET
                ? range.getMin() * Math.min(STEP, Math.cbrt(range.getMax() / range.getMin()))
                : range.getMax() / Math.min(STEP, Math.cbrt(range.getMax() / range.getMin()));
        return Collections.min(
                equal,
                Comparator.comparingDouble(each -> Math.abs(each.measure().parameter() - wanted)));
    }

    private DoubleStream candidates(Loads loads, int[] refused) {
        Measure family = loads.family;
        double span = Math.max(1, log.at[log.size - 1] - log.at[0]);
        return switch (family.kind()) {
            case SIZE, SLOTS -> DoubleStream.of(0);
            case CLOCK_WINDOW, WEIGHTED_WINDOW -> Arrays.stream(CLOCK_WINDOWS);
            case SLIDING_WINDOW -> steps(1, Math.min(LONGEST_WINDOW_SECONDS, STEP * STEP * span));
            case BUCKET -> {
                double all = loads.taken(0, log.size);
                double call = loads.cost[refused[0]];
                // Between two refusals a bucket went from empty to empty, so what it accepted is its rate.
                int last = refused[refused.length - 1];
                DoubleStream measured = Arrays.stream(refused)
                        .filter(i -> log.at[last] - log.at[i] > 0.5)
                        .mapToDouble(first -> rate(loads, first, last));
                double lately = rate(loads, Math.max(0, last - MOST_REFUSALS), last);
                yield Stream.of(
                                steps(Math.max(call / span / 2, all / span / 100), 2 * Math.max(all / span, lately)),
                                measured.distinct().limit(16),
                                DoubleStream.of(log.statedRate(family.unit())))
                        .flatMapToDouble(Function.identity())
                        .filter(rate -> rate > 0);
            }
        };
    }

    private double rate(Loads loads, int first, int last) {
        return loads.taken(first, last) / Math.max(StatedLimit.JITTER_SECONDS, log.at[last] - log.at[first]);
    }

    private static DoubleStream steps(double from, double to) {
        return DoubleStream.iterate(from, value -> value > 0 && value <= to, value -> value * STEP);
    }

    private double expectation(Explanation found) {
        // Only one measure fits a refusal that names the running calls, so chance has no hundreds of tries.
        return log.namesSlots(found.last()) ? CONVINCING - EXPECTED : isExpected(found) ? EXPECTED : 0;
    }

    /** Whether the limit fits the provider's hint or its headers, or was proven before. */
    private boolean isExpected(Explanation found) {
        Measure measure = found.measure();
        Sent refusal = log.attempts.get(found.last());
        boolean hinted = measure.kind() == Measure.Kind.CLOCK_WINDOW
                && refusal.hintSeconds() > HINT_ROUNDING_SECONDS
                && Math.abs(refusal.hintSeconds() - log.toWindowEnd(found.last(), measure.parameter()))
                        < HINT_ROUNDING_SECONDS;
        return hinted
                || Math.abs(found.allowance() / log.statedRate(measure.unit()) - 1) < SAME
                || proven.stream()
                        .anyMatch(earlier -> earlier.with(measure.parameter()).equals(measure)
                                && Math.abs(earlier.parameter() - measure.parameter()) <= SAME * measure.parameter());
    }
}
