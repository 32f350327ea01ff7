package dev.ratelimit.internal.learning;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Bucket;
import dev.ratelimit.internal.budget.FixedWindow;
import dev.ratelimit.internal.budget.Level;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.SlidingWindow;
import dev.ratelimit.internal.budget.WeightedWindow;
import java.util.stream.IntStream;

/**
 * One way in which a provider may count load. A hidden limit is a threshold on such a measure.
 *
 * @param parameter a bucket's refill per second, or a window's seconds
 * @param countsRefused whether refused requests add to the load too
 */
public record Measure(Kind kind, Unit unit, double parameter, boolean countsRefused) {

    /** The kinds of hidden limit. */
    public enum Kind {
        /** No limit on load: each request is refused or not by its own size. */
        SIZE,
        SLOTS,
        BUCKET,
        CLOCK_WINDOW,
        SLIDING_WINDOW,
        WEIGHTED_WINDOW
    }

    Measure with(double changed) {
        return new Measure(kind, unit, changed, countsRefused);
    }

    /** Whether a provider could count this way. Slots count calls, and a size is in tokens. */
    boolean makesSense() {
        return kind == Kind.SLOTS ? isPlain() : kind != Kind.SIZE || unit == Unit.TOKENS;
    }

    boolean isPlain() {
        return unit == Unit.REQUESTS && !countsRefused;
    }

    /** Whether its parameter may be any number. A window on the clock has one of a few usual lengths. */
    boolean hasFreeParameter() {
        return kind == Kind.BUCKET || kind == Kind.SLIDING_WINDOW;
    }

    public boolean isRate() {
        return kind != Kind.SIZE && kind != Kind.SLOTS;
    }

    /** Whether a refusal in these words can be for this measure. */
    boolean admits(Diagnosis.Kind refusal) {
        return switch (refusal) {
            case CONCURRENCY -> kind == Kind.SLOTS;
            case REQUEST_RATE -> kind != Kind.SLOTS && unit == Unit.REQUESTS;
            case TOKEN_RATE -> kind != Kind.SLOTS && unit == Unit.TOKENS;
            default -> true;
        };
    }

    /** For each attempt, the load that it met, with its own cost added. */
    double[] loads(Timeline log) {
        double[] loads = new double[log.size];
        double load = 0;
        int oldest = 0;
        int ended = 0;
        double carried = 0;
        for (int i = 0; i < log.size; i++) {
            double at = log.at[i];
            switch (kind) {
                case SIZE -> load = 0;
                case SLOTS -> {
                    for (; ended < log.size && log.endedAt[log.byEnd[ended]] <= at && log.byEnd[ended] < i; ended++) {
                        load -= weight(log, log.byEnd[ended]);
                    }
                }
                case BUCKET -> {
                    for (;
                            unit == Unit.TOKENS
                                    && ended < log.size
                                    && log.endedAt[log.byEnd[ended]] <= at
                                    && log.byEnd[ended] < i;
                            ended++) {
                        load -= log.refund[log.byEnd[ended]];
                    }
                    // Joined attempts were spread over the time before them.
                    double spread = log.requests[i] > 1 && log.attempts.get(i).call() == 0
                            ? weight(log, i) - weight(log, i) / log.requests[i]
                            : 0;
                    load = Math.max(0, load + spread - parameter * (at - log.at[Math.max(0, i - 1)])) - spread;
                }
                case CLOCK_WINDOW ->
                    load = i > 0 && log.window(i, parameter) == log.window(i - 1, parameter) ? load : 0;
                case SLIDING_WINDOW -> {
                    for (; log.at[oldest] <= at - parameter; oldest++) {
                        load -= weight(log, oldest);
                    }
                }
                case WEIGHTED_WINDOW -> {
                    long turns = log.window(i, parameter) - log.window(Math.max(0, i - 1), parameter);
                    carried = turns == 0 ? carried : turns == 1 ? load : 0;
                    load = turns == 0 ? load : 0;
                }
            }
            loads[i] = load + cost(log, i) + (carried == 0 ? 0 : carried * log.toWindowEnd(i, parameter) / parameter);
            load += weight(log, i);
        }
        return loads;
    }

    double cost(Timeline log, int i) {
        if (kind == Kind.SLOTS && log.attempts.get(i).call() != 0) {
            return 1;
        }
        return unit == Unit.REQUESTS
                ? log.requests[i]
                : kind == Kind.BUCKET ? log.tokens[i] + log.refund[i] : log.tokens[i];
    }

    private double weight(Timeline log, int i) {
        return log.took[i] || countsRefused ? cost(log, i) : 0;
    }

    /** The limit with this threshold, as it stands after the logged attempts. Slots and a size are no limits of this sort. */
    Limit limit(double threshold, Timeline log) {
        int last = log.size - 1;
        Moment at = new Moment(log.at[last]);
        double left = Math.max(0, threshold - (loads(log)[last] - cost(log, last) + weight(log, last)));
        if (kind == Kind.SLIDING_WINDOW) {
            return afterLog(new SlidingWindow(threshold, parameter + StatedLimit.JITTER_SECONDS), log);
        }
        if (kind == Kind.CLOCK_WINDOW) {
            return new FixedWindow(
                    threshold, parameter, left, at.plus(log.toWindowEnd(last, parameter) + StatedLimit.JITTER_SECONDS));
        }
        if (kind == Kind.WEIGHTED_WINDOW) {
            Moment firstEnd = new Moment(log.at[0] + log.toWindowEnd(0, parameter));
            return afterLog(new WeightedWindow(threshold, parameter, new WeightedWindow.Counts(0, 0, firstEnd)), log);
        }
        double refunds = IntStream.range(0, log.size)
                .filter(i -> unit == Unit.TOKENS && log.endedAt[i] > log.at[last])
                .mapToDouble(i -> log.refund[i])
                .sum();
        return new Bucket(threshold, parameter, new Level(left + refunds, at));
    }

    private Limit afterLog(Limit unused, Timeline log) {
        IntStream.range(0, log.size).forEach(i -> unused.take(weight(log, i), new Moment(log.at[i])));
        return unused;
    }
}
