package dev.ratelimit.internal.learning;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.SlidingWindow;
import dev.ratelimit.testkit.BareEnforcer;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Quota;
import dev.ratelimit.testkit.Rule;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Each estimator by itself: observations in, a limit out. */
class EstimatorsTest {

    private static final TokenCosts COSTS = TokenCosts.of(new ChargingRule(ChargingRule.Output.NONE, false, 1));
    private static final Cost ONE = Cost.only(Unit.REQUESTS, 1);

    private final AttemptLog log = new AttemptLog();
    private final Spending spending = new Spending(COSTS, log);

    private static Moment at(double seconds) {
        return new Moment(seconds);
    }

    private Sent send(double time, boolean accepted, double seconds) {
        Sent sent = log.add(log.all().size() + 1, at(time), Demand.NONE, ONE)
                .ended(
                        accepted ? Sent.Result.ACCEPTED : Sent.Result.REFUSED,
                        ONE,
                        at(time + seconds),
                        Diagnosis.Kind.RATE,
                        0);
        log.replace(sent);
        return sent;
    }

    private StatedLimit read(StatedLimit before, Sent sent, Reading.Refill refill, double remaining, double reset) {
        Reading reading = new Reading(
                "requests",
                Unit.REQUESTS,
                refill,
                refill == Reading.Refill.CONTINUOUS ? 60.0 : null,
                600.0,
                remaining,
                reset,
                0,
                true);
        return HeaderEstimator.next(
                before, new HeaderEstimator.Observation(reading, sent, sent.at().plus(0.5), 0), spending);
    }

    private StatedLimit bucket(StatedLimit before, Sent sent, double remaining) {
        return read(before, sent, Reading.Refill.CONTINUOUS, remaining, (600 - remaining) / 10);
    }

    @Test
    void aReadingIsTakenAsOfItsRequestLessWhatWasSentSince() {
        Sent first = send(0, true, 1);
        IntStream.range(0, 50).forEach(i -> send(1, true, 1));
        assertThat(bucket(null, first, 100).replay(spending).left(at(2))).isEqualTo(100 + 2 * 10 - 50);
    }

    @Test
    void anOlderReadingCountsOnlyIfItWasOvertaken() {
        Sent old = send(0, true, 9);
        Sent overtaken = send(5, true, 1);
        StatedLimit newest = bucket(null, send(5.1, true, 1), 100);
        assertThat(bucket(newest, old, 500).level().amount()).isEqualTo(100);
        assertThat(bucket(newest, overtaken, 90).level().amount()).isEqualTo(90);
    }

    @Test
    void whatGoesMissingBetweenTwoReadingsIsANeighboursUntilItStops() {
        StatedLimit first = bucket(null, send(0, true, 1), 100);
        StatedLimit crowded = bucket(first, send(10, true, 1), 149);
        assertThat(first.confirmed()).isFalse();
        assertThat(crowded.confirmed()).isTrue();
        assertThat(crowded.others().now()).isCloseTo(0.5, within(0.01));
        assertThat(bucket(crowded, send(20, true, 1), 248).others().now()).isZero();
    }

    @ParameterizedTest
    @CsvSource({"60,SLIDING", "55,FIXED"})
    void howTheResetMovesTellsTheKindOfWindow(double reset, Reading.Refill kind) {
        StatedLimit first = read(null, send(0, true, 1), Reading.Refill.FIXED, 599, 60);
        assertThat(read(first, send(5, true, 1), Reading.Refill.FIXED, 500, reset)
                        .refill())
                .isEqualTo(kind);
    }

    @ParameterizedTest
    @ValueSource(doubles = {5.05, 5.5, 6.1})
    void theSameResetInTheNextWindowIsStillAFixedOnes(double later) {
        IntStream.range(0, 100).forEach(i -> send(0, true, 1));
        StatedLimit first = read(null, send(0, true, 1), Reading.Refill.FIXED, 499, 6);
        assertThat(read(first, send(later, true, 1), Reading.Refill.FIXED, 599, 6)
                        .refill())
                .isEqualTo(Reading.Refill.FIXED);
    }

    @Test
    void aCountFromBeforeATurnDoesNotSpendTheNewWindow() {
        StatedLimit before = window(null, send(0, true, 1), 50, 9.5);
        // It left before the turn at 10 s, and its answer is dated after that.
        StatedLimit after = window(before, send(9.8, true, 1), 2, 59.7);
        assertThat(after.replay(spending).left(at(11))).isEqualTo(100);
    }

    private StatedLimit window(StatedLimit before, Sent sent, double remaining, double reset) {
        Reading reading =
                new Reading("requests", Unit.REQUESTS, Reading.Refill.FIXED, 60.0, 100.0, remaining, reset, 0, false);
        return HeaderEstimator.next(
                before, new HeaderEstimator.Observation(reading, sent, sent.at().plus(0.5), 0), spending);
    }

    @Test
    void whatASlidingWindowHasGivenBackEarlyIsNotGivenBackAgain() {
        IntStream.range(0, 300).forEach(i -> send(0, true, 1));
        IntStream.range(0, 299).forEach(i -> send(3, true, 1));
        StatedLimit limit = read(null, send(5, true, 1), Reading.Refill.SLIDING, 300, 6);
        assertThat(limit.replay(spending).left(at(7))).isEqualTo(300);
        assertThat(limit.replay(spending).left(at(10))).isEqualTo(599);
    }

    /** Offers twelve calls a second, unevenly, to a provider with this rule. */
    private RefusalEstimator.Findings fit(Quota quota) {
        BareEnforcer provider = new BareEnforcer(Dialect.SILENT, quota, 0);
        Random random = new Random(5);
        for (double time = 0; time < 45; time += random.nextDouble() / 6) {
            double seconds = 1 + 3 * random.nextDouble();
            send(
                    time,
                    provider.admit(new BareEnforcer.Ask(0, 0, 0, seconds), time).refusal() == null,
                    seconds);
        }
        return fit();
    }

    private RefusalEstimator.Findings fit() {
        return RefusalEstimator.fit(
                new Timeline(
                        log.all(), new Timeline.Circumstances(COSTS, RoundTrips.UNKNOWN, 0, Moment.NEVER, Map.of())),
                List.of());
    }

    @ParameterizedTest
    @CsvSource({"BUCKET,BUCKET,11,110", "CLOCK_WINDOW,CLOCK_WINDOW,10,110", "SLIDING_WINDOW,SLIDING_WINDOW,10,110"})
    void theLimitThatSeparatesRefusalsFromAcceptancesIsFound(
            Rule.Refill refill, Measure.Kind kind, double parameter, double amount) {
        Rule rule = Rule.of(Rule.Counts.REQUESTS, refill, amount, Duration.ofSeconds(10));
        assertThat(fit(Quota.unlimited().with(refill == Rule.Refill.BUCKET ? rule.holding(10) : rule))
                        .limits())
                .first()
                .satisfies(found -> {
                    assertThat(found.measure().kind()).isEqualTo(kind);
                    assertThat(found.measure().parameter()).isCloseTo(parameter, within(0.2));
                });
    }

    @Test
    void aCapOnRunningCallsIsFound() {
        assertThat(fit(Quota.unlimited().withConcurrent(30)).limits())
                .singleElement()
                .extracting(found -> found.measure().kind(), Explanation::threshold)
                .containsExactly(Measure.Kind.SLOTS, 30.0);
    }

    @Test
    void theSuccessesBeforeALongRunOfRefusalsTellWhereTheLimitIs() {
        IntStream.range(0, 100).forEach(i -> send(i / 100.0, i < 24, i < 24 ? 5 : 0.05));
        assertThat(fit().limits())
                .singleElement()
                .extracting(Explanation::threshold)
                .satisfies(threshold -> assertThat(threshold).isBetween(20.0, 24.0));
    }

    @Test
    void refusalsThatLayUnreadDoNotLengthenTheWayToTheProvider() {
        RoundTrips stalled = RoundTrips.UNKNOWN.plus(2).plus(2);
        assertThat(stalled.settleSeconds()).isEqualTo(6);
        assertThat(stalled.network()).isLessThan(0.5);
        assertThat(stalled.plus(0.05).plus(2).network()).isEqualTo(0.05);
    }

    @Test
    void aNeighbourThatWasSeenTwiceIsExpectedBack() {
        StatedLimit once = bucket(bucket(null, send(0, true, 1), 100), send(10, true, 1), 149);
        StatedLimit twice = bucket(once, send(20, true, 1), 198);
        StatedLimit paused = bucket(twice, send(30, true, 1), 297);
        assertThat(once.others().lately()).isZero();
        assertThat(paused.others().now()).isZero();
        assertThat(paused.replay(spending).perSecond()).isBetween(5.0, 6.0);
    }

    @Test
    void refusalsAtRandomExplainThemselves() {
        RefusalEstimator.Findings findings = fit(Quota.unlimited().withShedding(0.1));
        assertThat(findings.limits()).isEmpty();
        assertThat(findings.randomShare()).isCloseTo(0.1, within(0.04));
    }

    @Test
    void aFewRefusalsInARowAmongManyAtRandomAreNoLimitThatHasFallen() {
        Random random = new Random(7);
        double time = 0;
        for (int i = 0; i < 300; i++) {
            send(time += random.nextDouble() / 3, random.nextDouble() > 0.25, 2);
        }
        send(time += 1, false, 0);
        for (int i = 0; i < 16; i++) {
            send(time += 0.3, true, 2);
        }
        for (int i = 0; i < 5; i++) {
            send(time += 0.05, false, 0);
        }
        assertThat(fit().limits()).isEmpty();
    }

    @Test
    void sheddingThatBeginsAfterManySuccessesIsNoSpentQuota() {
        Random random = new Random(7);
        for (int i = 0; i < 400; i++) {
            send(i / 5.0, i < 280 || random.nextDouble() > 0.25, 2);
        }
        assertThat(fit().limits()).isEmpty();
    }

    @Test
    void aBriefRunOfRefusalsAfterALongCalmIsNoLimit() {
        for (int i = 0; i < 622; i++) {
            send(i / 10.0, i < 600 || i >= 620, 2);
        }
        assertThat(fit().limits()).isEmpty();
    }

    @Test
    void aTinyPromptsOverheadIsNotTakenForARatio() {
        TokenCosts costs = COSTS;
        for (int i = 0; i < 30; i++) {
            costs = costs.after(new Demand(2.5, 0), new Cost(1, 9, 9, 1));
            assertThat(costs.estimate(new Demand(409, 0)).input()).isBetween(409.0, 425.0);
        }
        assertThat(costs.estimate(new Demand(2.5, 0)).input()).isBetween(8.0, 10.0);
        assertThat(costs.after(new Demand(4000, 0), new Cost(1, 1000, 1000, 1))
                        .estimate(new Demand(8000, 0))
                        .input())
                .isCloseTo(2000, within(30.0));
    }

    @Test
    void refusedProbesComeEverMoreSeldomAndPassedOnesEverFaster() {
        LimitProbes schedule = LimitProbes.FRESH;
        List<Double> times = new ArrayList<>(List.of(0.0));
        for (int i = 0; i < 5; i++) {
            Moment now = at(times.getLast());
            schedule = schedule.sent(0.3, now).refused(0.01, now);
            times.add(schedule.dueAt().seconds());
        }
        assertThat(times).containsExactly(0.0, 1.0, 4.0, 16.0, 31.0, 46.0);
        for (int i = 0; i < 31; i++) {
            schedule = schedule.sent(0.3, at(0));
        }
        assertThat(schedule.dueAt().seconds()).isCloseTo(0.03, within(1e-9));
    }

    @Test
    void aLogOfAnyLengthStaysBoundedAndKeepsItsLoad() {
        for (int i = 0; i < 100_000; i++) {
            send(i / 100.0, true, 0);
            log.trim(true, at(i / 100.0));
        }
        assertThat(log.all()).hasSizeLessThan(800);
        assertThat(log.taken(Moment.LONG_AGO)).isEqualTo(100_000);
    }

    @Test
    void aRefundNeverLetsASlidingWindowHoldMoreThanItsCapacity() {
        SlidingWindow window = new SlidingWindow(2000, 60);
        window.take(1000, new Moment(0));
        window.take(10, new Moment(30));
        window.take(-900, new Moment(31));
        assertThat(window.left(new Moment(31))).isEqualTo(1890);
        window.take(2000, new Moment(61));
        assertThat(window.left(new Moment(61))).isZero();
    }
}
