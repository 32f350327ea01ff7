package dev.ratelimit.learning;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Seeded draws of every kind of job: nothing is lost, and the starter is never much slower than a patient client.
 * {@code -Djobs.first} and {@code -Djobs.draws} choose other seeds, and each kind prints its figures.
 */
class DrawnJobsTest {

    private static final int FIRST = Integer.getInteger("jobs.first", 1);
    private static final int DRAWS = Integer.getInteger("jobs.draws", 3);

    /** A patient client is often at the ideal, for the price of many refusals. */
    private static final double SLOWER = 1.25;

    static Stream<JobKind> kinds() {
        return JobKind.all().stream().filter(kind -> kind.name().matches(System.getProperty("jobs.kinds", ".*")));
    }

    @ParameterizedTest
    @MethodSource("kinds")
    void nothingIsLostAndAPatientClientIsNotMuchFaster(JobKind kind) {
        SoftAssertions softly = new SoftAssertions();
        List<Job.Result> results = new ArrayList<>();
        double[] patient = new double[DRAWS];
        double[] bare = new double[DRAWS];
        for (int seed = FIRST; seed < FIRST + DRAWS; seed++) {
            Job job = kind.job(seed);
            Job.Result result = job.run();
            results.add(result);
            patient[seed - FIRST] = kind.job(seed).peer(true).overIdeal();
            bare[seed - FIRST] = kind.job(seed).peer(false).lost();
            softly.assertThat(result.lost()).as("lost on seed %d", seed).isLessThanOrEqualTo(job.mayLose);
            softly.assertThat(result.overIdeal())
                    .as("time on seed %d", seed)
                    .isLessThan(SLOWER * Math.max(1, patient[seed - FIRST]));
        }
        Function<ToDoubleFunction<Job.Result>, String> spread =
                figure -> spread(results.stream().mapToDouble(figure).toArray());
        System.out.printf(
                "| %s | %d | %s | %s | %s | %s | %s |%n",
                kind,
                results.stream().mapToLong(Job.Result::lost).sum(),
                spread.apply(Job.Result::overIdeal),
                spread.apply(result -> 100 * result.refusedShare()),
                spread.apply(Job.Result::waitP95),
                spread(patient),
                spread(bare).replace(".00", ""));
        softly.assertAll();
    }

    /** The median and the worst. */
    private static String spread(double[] values) {
        double[] sorted = Arrays.stream(values).sorted().toArray();
        return String.format(Locale.ROOT, "%.2f (%.2f)", sorted[sorted.length / 2], sorted[sorted.length - 1]);
    }
}
