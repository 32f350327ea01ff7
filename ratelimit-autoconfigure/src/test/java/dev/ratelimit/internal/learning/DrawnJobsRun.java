package dev.ratelimit.internal.learning;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Seeded draws of every kind of job, held to bounds on lost calls, time, refusals and chat's wait.
 * {@code -Djobs.first} and {@code -Djobs.draws} choose other seeds, and each kind prints its figures.
 * {@code -Djobs.peers} adds those of clients with no limiter.
 */
class DrawnJobsRun {

    private static final int FIRST = Integer.getInteger("jobs.first", 1);
    private static final int DRAWS = Integer.getInteger("jobs.draws", 6);

    /** For the mean over the seeds. The wait is in seconds, and includes the way to the provider. */
    private record Bounds(double overIdeal, double refusedShare, double waitP95, int draws) {
        Bounds(double overIdeal, double refusedShare, double waitP95) {
            this(overIdeal, refusedShare, waitP95, DRAWS);
        }
    }

    private static final Bounds USUAL = new Bounds(1.04, 0.03, 0.15);

    /** Shedding refuses calls whatever the pace, and a limit that is shared or very small takes more probes to find. */
    private static final Map<String, Bounds> HARDER = Map.ofEntries(
            Map.entry("keys share a quota", new Bounds(1.05, 0.05, 0)),
            Map.entry("neighbour that comes and goes", new Bounds(1.06, 0.01, 0)),
            Map.entry("neighbour, and refusals without headers", new Bounds(1.06, 0.03, 0)),
            Map.entry("silent sliding window", new Bounds(1.10, 0.045, 0)),
            Map.entry("refusals count", new Bounds(1.06, 0.03, 0)),
            Map.entry("one permit in many seconds", new Bounds(1.20, 0.70, 0)),
            Map.entry("shedding on a silent bucket", new Bounds(1.04, 0.09, 0)),
            Map.entry("shedding on a stated bucket", new Bounds(1.04, 0.07, 0)),
            // Its draws differ so much that the mean of a few is mostly chance.
            Map.entry("instances on a silent bucket", new Bounds(1.06, 0.13, 0, 2 * DRAWS)),
            Map.entry("chat beside silent slots", new Bounds(1.07, 0.03, 0.5)),
            Map.entry("weighted window of a gateway", new Bounds(1.06, 0.09, 0)),
            Map.entry("silent weighted window", new Bounds(1.04, 0.04, 0)),
            Map.entry("window that answers 503", new Bounds(1.04, 0.08, 0)),
            Map.entry("inputs that always fail", new Bounds(1.25, 0, 0)),
            Map.entry("only the largest are refused", new Bounds(1.07, 0, 0)),
            Map.entry("neighbour on a silent bucket", new Bounds(1.04, 0.12, 0)),
            Map.entry("chat beside a hidden window", new Bounds(1.04, 0.03, 0.3)),
            Map.entry("stated sliding window, busy client", new Bounds(1.06, 0.005, 0)),
            Map.entry("named request quota, busy client", new Bounds(1.04, 0.07, 0)),
            Map.entry("silent bucket, busy client", new Bounds(1.04, 0.08, 0)),
            Map.entry("silent slots, busy client", new Bounds(1.10, 0.07, 0)),
            Map.entry("short job", new Bounds(1.15, 0, 0)),
            Map.entry("chat under heavy shedding", new Bounds(1.15, 0.36, 1.8)),
            Map.entry("chat under heavy overload", new Bounds(1.15, 0.36, 1.8)),
            Map.entry("shedding", new Bounds(1.09, 0.12, 0)),
            Map.entry("server errors", new Bounds(1.06, 0, 0)),
            Map.entry("brief overloads, again and again", new Bounds(1.08, 0, 0)),
            Map.entry("brief troubles of all sorts beside chat", new Bounds(1.18, 0, 2.5)),
            Map.entry("chat beside a hidden sliding window", new Bounds(1.22, 0.03, 0.3)),
            Map.entry("outage", new Bounds(1.07, 0, 0)));

    /** No single draw may take longer than this, times the bound for the mean. */
    private static final double WORST_DRAW = 1.2;

    static Stream<JobKind> kinds() {
        return JobKind.all().stream().filter(kind -> kind.name().matches(System.getProperty("jobs.kinds", ".*")));
    }

    @ParameterizedTest
    @MethodSource("kinds")
    void nothingIsLostAndTimeRefusalsAndChatsWaitStayInBounds(JobKind kind) {
        List<Job.Result> results = draws(kind).map(Job::run).toList();
        System.out.printf(
                "| %s | %d | %s | %s | %s |%s%n",
                kind,
                results.stream().mapToLong(Job.Result::lost).sum(),
                spread(results, Job.Result::overIdeal),
                spread(results, result -> 100 * result.refusedShare()),
                spread(results, Job.Result::waitP95),
                Boolean.getBoolean("jobs.peers") ? peers(kind) : "");

        Bounds bounds = HARDER.getOrDefault(kind.name(), USUAL);
        SoftAssertions softly = new SoftAssertions();
        softly.assertThat(results).allMatch(result -> result.lost() <= kind.job(FIRST).mayLose, "loses no call");
        softly.assertThat(results)
                .allMatch(result -> result.overIdeal() <= WORST_DRAW * bounds.overIdeal, "ends in time");
        softly.assertThat(mean(results, Job.Result::overIdeal)).as("time").isLessThanOrEqualTo(bounds.overIdeal);
        softly.assertThat(mean(results, Job.Result::refusedShare))
                .as("refusals")
                .isLessThanOrEqualTo(bounds.refusedShare);
        softly.assertThat(mean(results, Job.Result::waitP95)).as("wait").isLessThanOrEqualTo(bounds.waitP95);
        softly.assertAll();
    }

    private static Stream<Job> draws(JobKind kind) {
        return IntStream.range(FIRST, FIRST + HARDER.getOrDefault(kind.name(), USUAL).draws)
                .mapToObj(kind::job);
    }

    private static String peers(JobKind kind) {
        return " %s | %s |"
                .formatted(
                        spread(draws(kind).map(job -> job.peer(true)).toList(), Job.Peer::overIdeal),
                        spread(draws(kind).map(job -> job.peer(false)).toList(), Job.Peer::lost)
                                .replace(".00", ""));
    }

    private static double mean(List<Job.Result> results, ToDoubleFunction<Job.Result> figure) {
        return results.stream().mapToDouble(figure).average().orElseThrow();
    }

    /** The median and the worst. */
    private static <T> String spread(List<T> results, ToDoubleFunction<T> figure) {
        double[] sorted = results.stream().mapToDouble(figure).sorted().toArray();
        return String.format(Locale.ROOT, "%.2f (%.2f)", sorted[sorted.length / 2], sorted[sorted.length - 1]);
    }
}
