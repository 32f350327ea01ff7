package dev.ratelimit.internal.learning;

import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Bucket;
import dev.ratelimit.internal.budget.FixedWindow;
import dev.ratelimit.internal.budget.Level;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.SlidingWindow;
import dev.ratelimit.internal.budget.WeightedWindow;
import java.util.stream.IntStream;

/** A log as one family of {@link Measure measures} counts it. Those differ only in their parameter, and hundreds are tried. */
final class Loads {

    private final Timeline log;
    final Measure family;

    /** What each attempt asked for. */
    final double[] cost;

    /** What it added to the load, which for a refused one may be nothing. */
    private final double[] weight;

    /** What it gave back when it ended. */
    private final double[] back;

    Loads(Timeline log, Measure family) {
        this.log = log;
        this.family = family;
        this.cost = new double[log.size];
        this.weight = new double[log.size];
        this.back = new double[log.size];
        boolean slots = family.kind() == Measure.Kind.SLOTS;
        boolean tokens = family.unit() == Unit.TOKENS;
        for (int i = 0; i < log.size; i++) {
            double refund = tokens && family.kind() == Measure.Kind.BUCKET ? log.refund[i] : 0;
            cost[i] = slots && !log.isJoined(i) ? 1 : tokens ? log.tokens[i] + refund : log.requests[i];
            weight[i] = log.took[i] || family.countsRefused() ? cost[i] : 0;
            back[i] = slots ? weight[i] : refund;
        }
    }

    /** For each attempt, the load that it met, with its own cost added. */
    double[] with(double parameter) {
        return switch (family.kind()) {
            case SIZE -> cost;
            case SLOTS, BUCKET -> draining(parameter);
            case SLIDING_WINDOW -> sliding(parameter);
            case CLOCK_WINDOW, WEIGHTED_WINDOW -> onTheClock(parameter);
        };
    }

    /** Slots are a bucket that does not drain, and gets each call back when it ends. */
    private double[] draining(double perSecond) {
        double[] loads = new double[log.size];
        boolean givesBack = family.kind() == Measure.Kind.SLOTS || family.unit() == Unit.TOKENS;
        double load = 0;
        int ended = 0;
        for (int i = 0; i < log.size; i++) {
            while (givesBack && ended < log.endedBefore[i]) {
                load -= back[log.byEnd[ended++]];
            }
            // Joined attempts were spread over the time before them.
            double spread = log.requests[i] > 1 && log.isJoined(i) ? weight[i] - weight[i] / log.requests[i] : 0;
            double drained = load - perSecond * (log.at[i] - log.at[Math.max(0, i - 1)]);
            load = drained < -spread ? -spread : drained;
            loads[i] = load + cost[i];
            load += weight[i];
        }
        return loads;
    }

    private double[] sliding(double seconds) {
        double[] loads = new double[log.size];
        double load = 0;
        int oldest = 0;
        for (int i = 0; i < log.size; i++) {
            while (log.at[oldest] <= log.at[i] - seconds) {
                load -= weight[oldest++];
            }
            loads[i] = load + cost[i];
            load += weight[i];
        }
        return loads;
    }

    private double[] onTheClock(double seconds) {
        double[] loads = new double[log.size];
        double load = 0;
        double carried = 0;
        double end = Double.NEGATIVE_INFINITY;
        for (int i = 0; i < log.size; i++) {
            if (log.at[i] >= end) {
                carried = family.kind() == Measure.Kind.WEIGHTED_WINDOW && log.at[i] < end + seconds ? load : 0;
                load = 0;
                end = log.at[i] + log.toWindowEnd(i, seconds);
            }
            loads[i] = load + cost[i] + (carried == 0 ? 0 : carried * (end - log.at[i]) / seconds);
            load += weight[i];
        }
        return loads;
    }

    /** The limit with this threshold, as it stands after the logged attempts. Slots and a size are no limits of this sort. */
    Limit limit(double parameter, double threshold) {
        int last = log.size - 1;
        Moment at = new Moment(log.at[last]);
        double left = Math.max(0, threshold - (with(parameter)[last] - cost[last] + weight[last]));
        return switch (family.kind()) {
            case SLIDING_WINDOW -> afterLog(new SlidingWindow(threshold, parameter + StatedLimit.JITTER_SECONDS));
            case CLOCK_WINDOW ->
                new FixedWindow(
                        threshold,
                        parameter,
                        left,
                        at.plus(log.toWindowEnd(last, parameter) + StatedLimit.JITTER_SECONDS));
            case WEIGHTED_WINDOW ->
                afterLog(new WeightedWindow(
                        threshold,
                        parameter,
                        new WeightedWindow.Counts(0, 0, new Moment(log.at[0] + log.toWindowEnd(0, parameter)))));
            case BUCKET, SLOTS, SIZE -> new Bucket(threshold, parameter, new Level(left + stillToComeBack(), at));
        };
    }

    private double stillToComeBack() {
        return IntStream.range(0, log.size)
                .filter(i -> log.endedAt[i] > log.at[log.size - 1])
                .mapToDouble(i -> back[i])
                .sum();
    }

    private Limit afterLog(Limit unused) {
        IntStream.range(0, log.size).forEach(i -> unused.take(weight[i], new Moment(log.at[i])));
        return unused;
    }

    /** What the attempts from one up to another added to the load for good. */
    double taken(int from, int to) {
        double sum = 0;
        for (int i = from; i < to; i++) {
            sum += weight[i] - back[i];
        }
        return sum;
    }
}
