package dev.ratelimit.internal.learning;

import dev.ratelimit.internal.budget.Limit;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A threshold on a measure of load, and how well it separates refusals from acceptances.
 *
 * <p>The score is the logarithm of how much likelier the log is with this limit than with refusals that come at random.
 * Some refusals below the threshold and a few acceptances above it are allowed for, since a limit may come with
 * shedding, neighbours and requests that overtake each other.
 *
 * @param threshold the highest load that is known to pass
 * @param explained the refusals at or above the threshold, by their place in the log
 * @param forbidden acceptances above the threshold since the last of those
 */
public record Explanation(Measure measure, double threshold, double score, int[] explained, int forbidden) {
    /** Shared capacity sheds up to a third of the calls. More than this is taken for a limit, even if none fits well. */
    private static final double MOST_RANDOM = 0.35;

    /** Null if no threshold has any merit. Both arrays hold places in the log, in order. */
    static @Nullable Explanation best(Loads counted, double parameter, int[] accepted, int[] refused) {
        double[] loads = counted.with(parameter);
        double[] steps = new double[refused.length];
        Arrays.setAll(steps, i -> loads[refused[i]] - Limit.ROUNDING);
        Arrays.sort(steps);
        int[] between = new int[steps.length + 1];
        int place = 0;
        for (int i : accepted) {
            // One attempt's load is near the last one's, so walking there is quicker than a search.
            while (place < steps.length && steps[place] <= loads[i]) {
                place++;
            }
            while (place > 0 && steps[place - 1] > loads[i]) {
                place--;
            }
            between[place]++;
        }
        double atRandom = likelihood(steps.length, accepted.length, MOST_RANDOM);
        double bestScore = 0;
        double edge = Double.NaN;
        int below = 0;
        for (int step = 0; step < steps.length; step++) {
            below += between[step];
            int lucky = accepted.length - below;
            // Above a threshold at least half are refused, or it is no limit.
            if (between[step] > 0 && lucky <= steps.length - step) {
                double score =
                        likelihood(step, below, MOST_RANDOM) + likelihood(lucky, steps.length - step, 1) - atRandom;
                if (score > bestScore) {
                    bestScore = score;
                    edge = steps[step];
                }
            }
        }
        return Double.isNaN(edge) ? null : at(edge, bestScore, counted, parameter, loads, accepted, refused);
    }

    private static Explanation at(
            double edge, double score, Loads counted, double parameter, double[] loads, int[] accepted, int[] refused) {
        int[] explained = Arrays.stream(refused).filter(i -> loads[i] >= edge).toArray();
        int last = explained[explained.length - 1];
        double threshold = 0;
        int forbidden = 0;
        for (int i : accepted) {
            threshold = loads[i] < edge && loads[i] > threshold ? loads[i] : threshold;
            forbidden += i > last && loads[i] >= edge ? 1 : 0;
        }
        // Of two that fit equally, the one that leaves more room for the threshold is the likelier.
        double room = Math.min(1, (edge - threshold) / counted.cost[last]);
        return new Explanation(counted.family.with(parameter), threshold, score + room / 4, explained, forbidden);
    }

    /** The place of the latest refusal that it explains. */
    int last() {
        return explained[explained.length - 1];
    }

    /** Whether both count the same thing, so that only one of them can be right. */
    boolean isRivalOf(Explanation other) {
        return measure.unit() == other.measure.unit()
                && (measure.kind() == other.measure.kind() || (measure.isRate() && other.measure.isRate()));
    }

    /** What it allows in a second, or at once if it is a cap on running calls. */
    double allowance() {
        return switch (measure.kind()) {
            case SIZE, SLOTS -> threshold;
            case BUCKET -> measure.parameter();
            case CLOCK_WINDOW, SLIDING_WINDOW, WEIGHTED_WINDOW -> threshold / measure.parameter();
        };
    }

    /** What to take off its score. Most limits count a minute or less, and a far longer one fits any first refusal. */
    double rarity() {
        return measure.isRate()
                ? Math.max(0, Math.log(threshold / allowance() / HeaderEstimator.USUAL_WINDOW_SECONDS))
                : 0;
    }

    Explanation plus(double bonus) {
        return new Explanation(measure, threshold, score + bonus, explained, forbidden);
    }

    /** Of so many exceptions among so many usual cases, at the rate that suits them best up to a bound. */
    private static double likelihood(int exceptions, int usual, double mostRate) {
        double rate = Math.min(mostRate, (exceptions + 0.1) / (exceptions + usual + 1));
        return exceptions * Math.log(rate) + usual * Math.log1p(-rate);
    }
}
