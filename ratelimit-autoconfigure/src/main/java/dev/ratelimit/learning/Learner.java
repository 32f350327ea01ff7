package dev.ratelimit.learning;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.Bucket;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.budget.Cost;
import dev.ratelimit.budget.Demand;
import dev.ratelimit.budget.Hold;
import dev.ratelimit.budget.KnownLimit;
import dev.ratelimit.budget.Level;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.Unit;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Feeds one scope's attempts to the estimators, and puts what they conclude into its budget. Its owner guards it with
 * a lock, and runs {@link RefusalEstimator} outside that whenever {@link #wantsFit} says so.
 *
 * <p>One answer is about one call. Others are held back only by limit headers, by a limit that explains the log, or
 * once several different calls in a row have been turned away.
 */
public final class Learner {

    private static final String RAMP = "ramp";

    /** A run of refusals this unlikely to be chance starts a hold. */
    private static final double CHANCE = 0.002;

    private static final int LONGEST_RUN = 4;

    /** Refusals come back fast, so a call that has outlived this many round trips counts as accepted. */
    private static final double SETTLE_ROUND_TRIPS = 3;

    private static final double SHORTEST_SETTLE_SECONDS = 0.2;

    /** How long one reading that nothing bears out may hold calls back before it is tested. */
    private static final double DOUBT_SECONDS = 5;

    /** A limit that has explained refusals on so many occasions is trusted over a hold. */
    private static final int TRUSTED_OCCASIONS = 3;

    /** Of refill that a learned bucket keeps against late timers and calls that overtake each other. */
    private static final double MARGIN_SECONDS = 0.1;

    private final Budget budget;
    private final ProviderMemory provider;
    private final AttemptLog log = new AttemptLog();
    private final StatedLimits stated;
    private final Map<Unit, Double> namedRates = new HashMap<>(0);
    private Pace pace = Pace.COLD;
    private TestSchedule tests = TestSchedule.FRESH;
    private List<Explanation> explanations = List.of();
    private double randomShare;
    private double lastHoldSeconds;
    private double roundTripSeconds = Double.NaN;
    private double clockOffset;
    private boolean dated;
    private int mostRunning;
    private int crowded = Budget.UNCAPPED;
    private boolean wantsFit;
    private Moment refusedAt = Moment.LONG_AGO;
    private Moment testedAt = Moment.LONG_AGO;
    private Moment lastAccepted = Moment.LONG_AGO;

    /** The test that goes alone, until it is decided. */
    private @Nullable Sent loneTest;

    /** An attempt on its way, with what its answer has to be read against. */
    public record Receipt(Sent sent, int running, boolean test) {}

    /** {@code clockOffset} is our own wall clock less the monotonic one, until the provider's {@code Date} replaces it. */
    public Learner(Budget budget, ChargingRule rule, ProviderMemory provider, double clockOffset, Moment now) {
        this.budget = budget;
        this.provider = provider;
        this.clockOffset = clockOffset;
        this.stated = new StatedLimits(budget, log, rule);
        pace(pace, provider.burst(), now);
    }

    public TokenCosts costs() {
        return stated.costs();
    }

    /** {@code paced} tells that the ramp had held the call back. */
    public Receipt sent(long call, Demand demand, Cost cost, boolean chat, boolean test, boolean paced, Moment now) {
        stated.expire(now);
        Receipt receipt = new Receipt(log.add(call, now, demand, cost), log.running() - 1, test);
        stated.sent(cost, chat, now);
        provider.sent(stated);
        if (paced) {
            pace(pace.raised(cost), rampLeft(now), now);
        }
        if (test) {
            testedAt = now;
            if (budget.hold(now) != null || !believesHidden()) {
                loneTest = receipt.sent;
            } else {
                tests = tests.sent(settleSeconds(), now);
                // A test comes on top of what the limit allows.
                budget.charge(known -> known.source() == KnownLimit.Source.LEARNED, cost.times(-1), now);
            }
        }
        return receipt;
    }

    /** A successful response has begun, and its body is still open. */
    public void opened(Receipt receipt, Answer answer, Moment now) {
        Sent sent = receipt.sent.as(Sent.Result.ACCEPTED);
        log.replace(sent);
        read(receipt, sent, answer, now);
    }

    /** What the attempt really cost, as far as its answer tells. */
    public Cost charged(Receipt receipt, Answer answer) {
        return answer.usage() == null ? receipt.sent.booked() : costs().charged(receipt.sent.demand(), answer.usage());
    }

    /** Without an answer, the caller left first. {@code opened} tells that the answer's headers have been read. */
    public void ended(Receipt receipt, @Nullable Answer answer, boolean opened, boolean identified, Moment now) {
        Sent sent = receipt.sent;
        if (answer == null) {
            log.replace(
                    sent.ended(opened ? Sent.Result.ACCEPTED : Sent.Result.LOAD, sent.booked(), now, sent.kind(), 0));
        } else if (answer.isLimited()
                || answer.isSpent()
                || (answer.diagnosis().kind().isOutage() && answer.hintSeconds() > 0)) {
            turnedAway(receipt, answer, identified, now);
        } else {
            Cost charged = charged(receipt, answer);
            boolean success = answer.diagnosis().kind() == Diagnosis.Kind.SUCCESS;
            sent = sent.ended(success ? Sent.Result.ACCEPTED : Sent.Result.LOAD, charged, now, sent.kind(), 0);
            log.replace(sent);
            if (answer.usage() != null) {
                stated.used(sent.demand(), charged);
            }
            if (!opened) {
                read(receipt, sent, answer, now);
            }
        }
        loneTest = goesAlone(receipt) ? null : loneTest;
        log.trim(now.since(refusedAt) < AttemptLog.KEEP_SECONDS || stated.hasWindow(), now);
    }

    private void read(Receipt receipt, Sent sent, Answer answer, Moment now) {
        if (answer.date() != null) {
            // A date is in whole seconds and was stamped before it came, so the largest offset is the truest.
            double offset = answer.date().getEpochSecond() - answer.receivedAt().seconds();
            clockOffset = dated && offset > clockOffset - DOUBT_SECONDS ? Math.max(clockOffset, offset) : offset;
            dated = true;
        }
        stated.read(answer, sent, receipt.running, provider.busy(), now);
        if (sent.result() == Sent.Result.ACCEPTED) {
            budget.statedSlots(requireNonNullElse(answer.statement().slots(), Budget.UNCAPPED));
            accepted(receipt, now);
            raiseRamp(receipt, now);
        }
    }

    /**
     * A success as quick as a refusal hands its place in the ramp on, and a stated limit allows at least its share of a
     * second at once. While slow calls pile up, that share is spread over the second, since their number may be capped too.
     */
    private void raiseRamp(Receipt receipt, Moment now) {
        double share = stated.perSecond(Unit.REQUESTS);
        mostRunning = Math.max(mostRunning, receipt.running + 1);
        provider.proven(believesHidden() || stated.isNear(now) ? 1 : share > 0 ? share : mostRunning);
        if (believesHidden()) {
            return;
        }
        boolean quick = now.since(receipt.sent.at()) < SHORTEST_SETTLE_SECONDS;
        double left = rampLeft(now) + (quick ? 1 : 0);
        pace(
                pace.answered(share),
                share > pace.share() && !stated.isNear(now) && (quick || log.running() <= 1)
                        ? Math.max(left, share - log.since(now.plus(-1)).size())
                        : left,
                now);
    }

    /** The attempt has succeeded, or has outlived a refusal's round trip. */
    public void accepted(Receipt receipt, Moment now) {
        lastAccepted = lastAccepted.orLater(receipt.sent.at());
        crowded = receipt.running >= crowded && receipt.sent.at().isAfter(refusedAt) ? Budget.UNCAPPED : crowded;
        Hold hold = budget.hold(now);
        if (hold != null && hold.why() != Hold.Why.OPERATOR && receipt.sent.at().isAfter(hold.confirmedAt())) {
            lastHoldSeconds = hold.confirmedAt().since(hold.since());
            budget.pause(null, now);
            restartRamp(now);
            wantsFit = true;
        }
        stated.disproved(receipt.sent, goesAlone(receipt), now);
        loneTest = goesAlone(receipt) ? null : loneTest;
        wantsFit |= receipt.test && believesHidden();
    }

    private void turnedAway(Receipt receipt, Answer answer, boolean identified, Moment now) {
        Diagnosis.Kind kind = answer.diagnosis().kind();
        Sent sent = receipt.sent.ended(Sent.Result.EXCUSED, receipt.sent.booked(), now, kind, answer.hintSeconds());
        noteRoundTrip(answer.receivedAt().since(sent.at()));
        log.replace(sent);
        budget.charge(
                known -> known.source() == KnownLimit.Source.HEADER && sent.at().isAfter(known.knownAt()),
                sent.booked().times(-1),
                now);
        read(receipt, sent, answer, now);
        if (answer.isLimited() && stated.explain(answer, sent, now)) {
            return;
        }
        if (answer.isLimited()) {
            log.blame(sent);
            crowded = kind == Diagnosis.Kind.CONCURRENCY ? Math.max(1, log.running()) : crowded;
            refusedAt = now;
            wantsFit = true;
            provider.proven(1);
            tests = kind == Diagnosis.Kind.CONCURRENCY ? tests.named(now) : tests;
            if (answer.statement().rate() != null) {
                namedRates.put(
                        kind == Diagnosis.Kind.TOKEN_RATE ? Unit.TOKENS : Unit.REQUESTS,
                        answer.statement().rate());
            }
            tests = !goesAlone(receipt) ? tests.refused(log.gapSeconds(now), now) : tests;
            if (receipt.test && !goesAlone(receipt)) {
                // It was meant to go too far.
                return;
            }
        }
        // An error that a smaller request would avoid, or one for a credential that we cannot see, says nothing of
        // others.
        if (!answer.isSpent() || (identified && answer.diagnosis().reach() != Diagnosis.Reach.CALL)) {
            hold(receipt, sent, answer, now);
        }
    }

    private void hold(Receipt receipt, Sent sent, Answer answer, Moment now) {
        Hold.Why why = !answer.isSpent()
                ? Hold.Why.BACKOFF
                : sent.kind() == Diagnosis.Kind.BILLING ? Hold.Why.BILLING : Hold.Why.QUOTA;
        double hint = answer.holdSeconds();
        Hold hold = budget.hold(now);
        if (hold == null) {
            int needed = (int) Math.max(2, Math.min(LONGEST_RUN, Math.ceil(Math.log(CHANCE) / Math.log(randomShare))));
            if (log.turnedAwayInARow(sent) >= needed) {
                budget.pause(Hold.start(why, hint, log.taken(Moment.LONG_AGO), lastHoldSeconds, now), now);
            }
        } else if (hold.why() != Hold.Why.OPERATOR) {
            budget.pause(hold.confirmed(why, hint, goesAlone(receipt), now), now);
        }
    }

    private void noteRoundTrip(double seconds) {
        roundTripSeconds =
                Double.isNaN(roundTripSeconds) ? seconds : roundTripSeconds + (seconds - roundTripSeconds) / 4;
    }

    public double settleSeconds() {
        return Double.isNaN(roundTripSeconds)
                ? DOUBT_SECONDS
                : Math.max(SHORTEST_SETTLE_SECONDS, SETTLE_ROUND_TRIPS * roundTripSeconds);
    }

    public boolean wantsFit() {
        return wantsFit;
    }

    /** Copies the log. The fit itself may then run outside the lock. */
    public Supplier<RefusalEstimator.Findings> startFit(Moment now) {
        wantsFit = false;
        Timeline copy = timeline(now);
        return () -> RefusalEstimator.fit(copy);
    }

    private Timeline timeline(Moment now) {
        Map<Unit, Double> rates = new HashMap<>(
                Map.of(Unit.REQUESTS, stated.perSecond(Unit.REQUESTS), Unit.TOKENS, stated.perSecond(Unit.TOKENS)));
        rates.putAll(namedRates);
        // Refusals come back in order, so whatever left well before the latest one was accepted.
        Moment settled = now.plus(-settleSeconds()).orLater(log.lastRefused());
        return new Timeline(
                log.all(),
                new Timeline.Circumstances(
                        costs(), Double.isNaN(roundTripSeconds) ? 0 : roundTripSeconds, clockOffset, settled, rates));
    }

    public void apply(RefusalEstimator.Findings findings, Moment now) {
        // A limit that another instance found has no evidence here, and stands until tests have passed it.
        boolean adopted = explanations.isEmpty() && believesHidden();
        if (findings.limits().isEmpty() && adopted && tests.passed() < LONGEST_RUN) {
            return;
        }
        boolean believed = believesHidden();
        explanations = findings.limits();
        randomShare = findings.randomShare();
        dropHidden(now);
        Timeline current = explanations.isEmpty() ? findings.log() : timeline(now);
        explanations.forEach(found -> believe(found, current, now));
        if (findings.disproved()) {
            log.forgetEvidence();
        }
        if (explanations.isEmpty()) {
            tests = TestSchedule.FRESH;
        }
        if (believed != believesHidden()) {
            pace(believed ? pace.restarted(log.taken(now.plus(-1))) : pace, Math.min(1, rampLeft(now)), now);
        }
        Hold hold = budget.hold(now);
        if (hold != null
                && hold.why().compareTo(Hold.Why.HINT) <= 0
                && hold.failedTests() == 0
                && explanations.stream().anyMatch(found -> isTrusted(found, findings.log()))) {
            budget.pause(null, now);
        }
    }

    /** Whether it explains the latest refusal, and others well apart from that. */
    private static boolean isTrusted(Explanation found, Timeline log) {
        List<Integer> explained = found.explained();
        long occasions = 1
                + IntStream.range(1, explained.size())
                        .filter(i -> IntStream.range(explained.get(i - 1), explained.get(i))
                                        .anyMatch(log::isAccepted)
                                && log.at[explained.get(i)] - log.at[explained.get(i - 1)] > SHORTEST_SETTLE_SECONDS)
                        .count();
        return occasions >= TRUSTED_OCCASIONS
                && IntStream.range(explained.getLast() + 1, log.size).noneMatch(log::isRefused);
    }

    private void believe(Explanation found, Timeline log, Moment now) {
        Measure measure = found.measure();
        if (measure.kind() == Measure.Kind.SLOTS) {
            budget.learnedSlots(new Budget.Slots((int) Math.max(1, Math.round(found.threshold())), now));
            return;
        }
        boolean bucket = measure.kind() == Measure.Kind.BUCKET;
        double margin = bucket ? Math.min(found.threshold() / 4, MARGIN_SECONDS * measure.parameter()) : 0;
        budget.put(
                new KnownLimit(
                        "found:" + measure.unit().ordinal(),
                        measure.unit(),
                        KnownLimit.Source.LEARNED,
                        measure.limit(found.threshold(), log),
                        bucket ? 60 : measure.parameter(),
                        margin,
                        0,
                        now,
                        false,
                        measure.unit() == Unit.TOKENS),
                now);
    }

    private void dropHidden(Moment now) {
        budget.remove(known -> known.source() == KnownLimit.Source.LEARNED);
        if (budget.learnedSlots().cap() != Budget.UNCAPPED) {
            budget.learnedSlots(new Budget.Slots(Budget.UNCAPPED, now));
        }
    }

    private boolean believesHidden() {
        return budget.learnedSlots().cap() != Budget.UNCAPPED
                || budget.limits().stream().anyMatch(known -> known.source() == KnownLimit.Source.LEARNED);
    }

    /** Whether a test is out that must be decided before anything else goes. */
    public boolean awaitsTest() {
        return loneTest != null;
    }

    /** When a call that fits this limit only at {@code fitsAt} may go all the same, to test it. */
    public Moment testAt(KnownLimit known, double amount, Moment fitsAt, Moment now) {
        Moment news = known.knownAt().orLater(testedAt);
        return switch (known.source()) {
            case CONFIGURED, RAMP -> Moment.NEVER;
            case HEADER ->
                !known.firm()
                        ? news.plus(DOUBT_SECONDS)
                        : fitsAt.since(now) > Hold.LONG_SECONDS
                                ? news.plus(Hold.LONGEST_UNTESTED_SECONDS)
                                : Moment.NEVER;
            case LEARNED ->
                tests.dueAt()
                        .orLater(tests.worthwhileAt(known, amount, fitsAt, now)
                                .orEarlier(news.orLater(tests.dueAt()).plus(Hold.LONGEST_UNTESTED_SECONDS)));
        };
    }

    /** From when the learned limits are due for a test. */
    public Moment hiddenTestAt() {
        return tests.dueAt();
    }

    /** Other instances have sent this much. */
    public void sentElsewhere(Cost cost, Moment now) {
        log.addElsewhere(cost, now);
        log.trim(true, now);
        budget.charge(known -> known.source() != KnownLimit.Source.RAMP, cost, now);
    }

    /** Work resumes gradually after an outage or a hold. */
    public void restartRamp(Moment now) {
        pace(pace.restarted(believesHidden() ? hiddenRate() : pace.share()), 1, now);
    }

    /** The calls a second that the learned limits allow; 0 if there are only slots. */
    private double hiddenRate() {
        Cost call = log.all().isEmpty()
                ? Cost.only(Unit.REQUESTS, 1)
                : log.all().getLast().booked();
        return budget.limits().stream()
                .filter(known -> known.source() == KnownLimit.Source.LEARNED && call.in(known.unit()) > 0)
                .mapToDouble(known -> known.limit().perSecond() * call.requests() / call.in(known.unit()))
                .min()
                .orElse(0);
    }

    /** Takes over a pace that an earlier run has proven. */
    public void provenPace(double perSecond, Moment now) {
        pace(pace.restarted(Math.max(perSecond, pace.perSecond())), rampLeft(now), now);
    }

    private double rampLeft(Moment now) {
        return requireNonNull(budget.limit(RAMP)).limit().left(now);
    }

    private void pace(Pace changed, double left, Moment now) {
        pace = changed;
        Bucket bucket = pace.bucket(believesHidden() || stated.isNear(now), new Level(left, now));
        budget.put(
                new KnownLimit(RAMP, Unit.REQUESTS, KnownLimit.Source.RAMP, bucket, 1, 0, 0, now, false, false), now);
    }

    /** The limits that refusals have shown. */
    public List<Explanation> explanations() {
        return explanations;
    }

    /** The scopes whose calls count against this one's stated limits. */
    public List<String> siblings() {
        return stated.siblings().isEmpty()
                ? List.of()
                : stated.siblings().stream().map(StatedLimits::name).sorted().toList();
    }

    /** Forgets everything that was learned about limits. */
    public void reset(Moment now) {
        close();
        stated.remove(known -> true);
        dropHidden(now);
        log.forgetEvidence();
        explanations = List.of();
        tests = TestSchedule.FRESH;
        randomShare = 0;
        pace(Pace.COLD, 1, now);
    }

    public void close() {
        stated.leave();
        provider.forget(stated);
    }

    private boolean goesAlone(Receipt receipt) {
        return receipt.sent.equals(loneTest);
    }

    /** When the latest attempt that is known to have been accepted was sent. */
    public Moment lastAccepted() {
        return lastAccepted;
    }

    /** How many calls were running when one was last refused for concurrency, until one passes beside as many. */
    public int crowded() {
        return crowded;
    }
}
