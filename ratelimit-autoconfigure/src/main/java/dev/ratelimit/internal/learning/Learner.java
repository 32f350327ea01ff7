package dev.ratelimit.internal.learning;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.KnownLimit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.ProbeSchedule;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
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

    /** A run of refusals this unlikely to be chance starts a hold. */
    private static final double CHANCE = 0.002;

    private static final int LONGEST_RUN = 4;

    /** Of refill that a learned bucket keeps against late timers and calls that overtake each other. */
    private static final double MARGIN_SECONDS = 0.1;

    /** Long enough to span a brief hold, and short enough to forget the pace before an outage. */
    private static final double LATELY_SECONDS = 10;

    /** A provider's clock that seems this much earlier than before has been set back. */
    private static final double CLOCK_STEP_SECONDS = 5;

    private static final String FOUND = "found:";

    private final Budget budget;

    private final AttemptLog log = new AttemptLog();
    private final StatedLimits stated;
    private final int guessedSlots;
    private ServerSlots serverSlots;

    private Ramp ramp;
    private LimitProbes probes = LimitProbes.FRESH;
    private List<Explanation> explanations = List.of();
    private List<Measure> proven = List.of();
    private double randomShare;
    private double lastHoldSeconds;
    private RoundTrips roundTrips = RoundTrips.UNKNOWN;
    private double clockOffset;
    private boolean dated;

    private boolean wantsFit;
    private Moment refusedAt = Moment.LONG_AGO;
    private Moment probedAt = Moment.LONG_AGO;
    private Moment lastAccepted = Moment.LONG_AGO;

    /** The probe that goes alone, until it is decided. */
    private @Nullable Receipt loneProbe;

    /** {@code clockOffset} is our own wall clock less the monotonic one, until the provider's {@code Date} replaces it. */
    public Learner(Budget budget, ChargingRule rule, int serverSlots, double clockOffset, Moment now) {
        this.budget = budget;

        this.clockOffset = clockOffset;
        this.guessedSlots = serverSlots;
        this.serverSlots = new ServerSlots(serverSlots, log);
        this.stated = new StatedLimits(budget, log, rule);
        this.ramp = new Ramp(now);
    }

    public Ramp ramp() {
        return ramp;
    }

    public ServerSlots serverSlots() {
        return serverSlots;
    }

    public TokenCosts costs() {
        return stated.costs();
    }

    /** The share of a limit that someone else uses; null unless headers state the limit. */
    public @Nullable Double othersShare(KnownLimit known) {
        return stated.othersShare(known.key());
    }

    /** {@code paced} tells that the ramp had held the call back. */
    public Receipt sent(long call, Demand demand, Cost cost, boolean probe, boolean paced, Moment now) {
        stated.expire(now);
        Receipt receipt = new Receipt(log, call, demand, cost, probe, now);

        ramp.wary(budget.hasLearned() || stated.isNear(now), now);
        if (paced) {
            ramp.raise(now);
        }
        if (probe) {
            probedAt = now;
            if (budget.hold(now) != null || !budget.hasLearned()) {
                loneProbe = receipt;
            } else {
                probes = probes.sent(settleSeconds(), now);
                // A probe comes on top of what the limit allows.
                budget.charge(known -> known.source() == KnownLimit.Source.LEARNED, cost.times(-1), now);
            }
        }
        return receipt;
    }

    /** A successful response has begun, and its body is still open. */
    public void opened(Receipt receipt, Answer answer, Moment now) {
        Sent sent = receipt.sent().as(Sent.Result.ACCEPTED);
        log.replace(sent);
        serverSlots.ran(sent, now, now);
        read(receipt, sent, answer, now);
    }

    /** What the attempt really cost, as far as its answer tells. */
    public Cost charged(Receipt receipt, Answer answer) {
        return answer.usage() == null
                ? receipt.sent().booked()
                : costs().charged(receipt.sent().demand(), answer.usage());
    }

    /** Without an answer, the caller left first. {@code opened} tells that the answer's headers have been read. */
    public void ended(Receipt receipt, @Nullable Answer answer, boolean opened, boolean identified, Moment now) {
        Sent sent = receipt.sent();
        if (answer == null) {
            log.replace(
                    sent.ended(opened ? Sent.Result.ACCEPTED : Sent.Result.LOAD, sent.booked(), now, sent.kind(), 0));
        } else if (answer.mayBeLimited()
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
            if (success) {
                serverSlots.answered(sent, receipt.running() + 1, answer.usage(), now);
            }
            if (!opened) {
                read(receipt, sent, answer, now);
            }
        }
        loneProbe = goesAlone(receipt) ? null : loneProbe;
        log.trim(now.since(refusedAt) < AttemptLog.KEEP_SECONDS || stated.hasWindow(), now);
    }

    private void read(Receipt receipt, Sent sent, Answer answer, Moment now) {
        if (answer.date() != null) {
            // A date is in whole seconds and was stamped before it came, so the largest offset is the truest.
            double offset = answer.date().getEpochSecond() - answer.receivedAt().seconds();
            clockOffset = dated && offset > clockOffset - CLOCK_STEP_SECONDS ? Math.max(clockOffset, offset) : offset;
            dated = true;
        }
        stated.read(answer, sent, receipt.running(), now);
        if (sent.result() == Sent.Result.ACCEPTED) {
            budget.statedSlots(requireNonNullElse(answer.statement().slots(), Budget.UNCAPPED));
            accepted(receipt, now);
            raiseRamp(receipt, now);
        }
    }

    /**
     * A success as quick as a refusal hands its place in the ramp on, and a stated limit allows at least its share of a
     * second at once.
     */
    private void raiseRamp(Receipt receipt, Moment now) {
        double share = stated.perSecond(Unit.REQUESTS);

        if (budget.hasLearned()) {
            return;
        }
        boolean quick = now.since(receipt.sent().at()) < RoundTrips.SHORTEST_SETTLE_SECONDS;
        double room = quick ? ramp.bucket().left(now) + 1 : 0;
        boolean ample = share > ramp.bucket().perSecond() && !stated.isNear(now);
        ramp.wary(stated.isNear(now), now);
        ramp.answered(
                share, ample ? Math.max(room, share - log.since(now.plus(-1)).size()) : room, now);
    }

    /** The attempt has succeeded, or has outlived a refusal's round trip. */
    public void accepted(Receipt receipt, Moment now) {
        Moment before = lastAccepted;
        lastAccepted = lastAccepted.orLater(receipt.sent().at());

        Hold hold = budget.hold(now);
        if (hold != null && receipt.sent().at().isAfter(hold.confirmedAt())) {
            lastHoldSeconds = hold.confirmedAt().since(hold.since());
            budget.hold(null, now);
            restartRamp(now);
            wantsFit = true;
        }
        stated.disproved(receipt.sent(), goesAlone(receipt), now);
        loneProbe = goesAlone(receipt) ? null : loneProbe;
        // The first success after a refusal shows how long that trouble lasted.
        wantsFit |= (receipt.probe() && budget.hasLearned())
                || (receipt.sent().at().isAfter(refusedAt)
                        && !before.isAfter(refusedAt)
                        && refusedAt.isAfter(Moment.LONG_AGO));
    }

    private void turnedAway(Receipt receipt, Answer answer, boolean identified, Moment now) {
        Diagnosis.Kind kind = answer.diagnosis().kind();
        Sent sent = receipt.sent().ended(Sent.Result.EXCUSED, receipt.sent().booked(), now, kind, answer.hintSeconds());
        roundTrips = roundTrips.plus(answer.receivedAt().since(sent.at()));
        log.replace(sent);
        budget.charge(
                known -> known.source() == KnownLimit.Source.HEADER && sent.at().isAfter(known.knownAt()),
                sent.booked().times(-1),
                now);
        read(receipt, sent, answer, now);
        if (answer.statement().rulesOut(sent.booked().input())) {
            return;
        }
        if (answer.mayBeLimited() && stated.explain(answer, sent)) {
            restartRamp(now);
            return;
        }
        if (answer.mayBeLimited()) {
            log.blame(sent);

            refusedAt = now;
            wantsFit = true;

            probes = kind == Diagnosis.Kind.CONCURRENCY ? probes.named(now) : probes;
            probes = !goesAlone(receipt) ? probes.refused(log.gapSeconds(now), now) : probes;
            if (receipt.probe() && !goesAlone(receipt)) {
                // It was meant to go too far.
                return;
            }
        }
        // An error that a smaller request would avoid, or one for a credential that we cannot see, says nothing of
        // others.
        if (answer.isSpent()
                ? identified && answer.diagnosis().reach() != Diagnosis.Reach.CALL
                : !isTooLarge(sent) && (answer.isLimited() || answer.hintSeconds() > 0)) {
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
            int needed = Math.clamp((long) Math.ceil(Math.log(CHANCE) / Math.log(randomShare)), 2, LONGEST_RUN);
            if (log.turnedAwayInARow(sent) >= needed) {
                budget.hold(Hold.start(why, hint, log.taken(Moment.LONG_AGO), lastHoldSeconds, now), now);
            }
        } else {
            budget.hold(hold.confirmed(why, hint, goesAlone(receipt), now), now);
        }
    }

    private boolean isTooLarge(Sent sent) {
        return explanations.stream()
                .anyMatch(found -> found.measure().kind() == Measure.Kind.SIZE
                        && sent.booked().tokens() > found.threshold());
    }

    public double settleSeconds() {
        return roundTrips.settleSeconds();
    }

    public boolean wantsFit() {
        return wantsFit;
    }

    /** Copies the log. The fit itself may then run outside the lock. */
    public Supplier<RefusalEstimator.Findings> startFit(Moment now) {
        wantsFit = false;
        Timeline copy = timeline(now);
        List<Measure> earlier = proven;
        return () -> RefusalEstimator.fit(copy, earlier);
    }

    private Timeline timeline(Moment now) {
        Map<Unit, Double> rates =
                Map.of(Unit.REQUESTS, stated.perSecond(Unit.REQUESTS), Unit.TOKENS, stated.perSecond(Unit.TOKENS));
        // Refusals come back in order, so whatever left well before the latest one was accepted.
        Moment settled = now.plus(-settleSeconds()).orLater(log.lastRefused());
        return new Timeline(log.all(), new Timeline.Circumstances(costs(), roundTrips, clockOffset, settled, rates));
    }

    public void apply(RefusalEstimator.Findings findings, Moment now) {
        // A limit that another instance found has no evidence here, and stands until probes have passed it.
        boolean adopted = explanations.isEmpty() && budget.hasLearned();
        if (findings.limits().isEmpty() && adopted && probes.passed() < LONGEST_RUN) {
            return;
        }
        boolean believed = budget.hasLearned();
        if (findings.limits().isEmpty()) {
            probes = LimitProbes.FRESH;
        } else if (!kinds(findings.limits()).equals(kinds(explanations))) {
            probes = probes.afterChange(now);
        }
        explanations = findings.limits();
        List<Measure> trusted = explanations.stream()
                .filter(found -> isTrusted(found, findings.log()))
                .map(Explanation::measure)
                .toList();
        proven = trusted.isEmpty() && !explanations.isEmpty() ? proven : trusted;
        randomShare = findings.randomShare();

        // A limit that is found again replaces itself, and so is no news to meters and the store.
        dropHidden(
                known -> explanations.stream()
                        .noneMatch(found -> found.measure().isRate()
                                && found.measure().unit() == known.unit()
                                && known.key().startsWith(FOUND)),
                now);
        Timeline current = explanations.isEmpty() ? findings.log() : timeline(now);
        explanations.forEach(found -> believe(found, current, now));
        log.forgetEvidence(findings.outdated());

        ramp.wary(budget.hasLearned() || stated.isNear(now), now);
        if (believed && !budget.hasLearned()) {
            restartRamp(now);
        }
        Hold hold = budget.hold(now);
        if (hold != null
                && hold.why().compareTo(Hold.Why.HINT) <= 0
                && hold.failedProbes() == 0
                && !trusted.isEmpty()) {

            budget.hold(null, now);
        }
    }

    private static List<Measure.Kind> kinds(List<Explanation> limits) {
        return limits.stream().map(found -> found.measure().kind()).toList();
    }

    /** Whether it explains the latest refusal, and either others well apart from that or one that names this very limit. */
    private static boolean isTrusted(Explanation found, Timeline log) {
        return (log.occasions(found.explained()) > 1 || log.namesSlots(found.last()))
                && IntStream.range(found.last() + 1, log.size).noneMatch(log::isRefused);
    }

    private void believe(Explanation found, Timeline timeline, Moment now) {
        Measure measure = found.measure();
        if (measure.kind() == Measure.Kind.SIZE) {
            return;
        }
        if (measure.kind() == Measure.Kind.SLOTS) {
            budget.learnedSlots(new Budget.Slots((int) Math.max(1, Math.round(found.threshold())), now));
            return;
        }
        boolean bucket = measure.kind() == Measure.Kind.BUCKET;
        double margin = bucket ? Math.min(found.threshold() / 4, MARGIN_SECONDS * measure.parameter()) : 0;
        KnownLimit known = new KnownLimit(
                FOUND + measure.unit().ordinal(),
                measure.unit(),
                KnownLimit.Source.LEARNED,
                new Loads(timeline, measure).limit(measure.parameter(), found.threshold()),
                bucket ? 60 : measure.parameter(),
                margin,
                0,
                now,
                false,
                measure.unit() == Unit.TOKENS);
        budget.put(log.lessUnsent(known, now), now);
    }

    private void dropHidden(Predicate<KnownLimit> which, Moment now) {
        budget.remove(known -> known.source() == KnownLimit.Source.LEARNED && which.test(known));
        if (budget.learnedSlots().cap() != Budget.UNCAPPED) {
            budget.learnedSlots(new Budget.Slots(Budget.UNCAPPED, now));
        }
    }

    /** Whether calls have gone beyond a learned limit since its last refusal. */
    public boolean isProbing() {
        return probes.passed() > 0;
    }

    /** Whether a probe is out that must be decided before anything else goes. */
    public boolean awaitsProbe() {
        return loneProbe != null;
    }

    /** A probe that is stuck in its client will tell nothing soon, so the next may go. */
    public void stopAwaitingIfUnsent(Receipt probe) {
        loneProbe = goesAlone(probe) && probe.isUnsent() ? null : loneProbe;
    }

    /** Whether calls are refused at random just now while others pass, so that waiting longer would not improve their chances. */
    public boolean sheds() {
        // The call that asks is still counted as running.
        return randomShare > 0 && !budget.hasLearned() && log.running() > 1;
    }

    /** When a call that fits this limit only at {@code fitsAt} may go all the same, to probe it. Someone waits for an {@code awaited} one. */
    public Moment probeAt(KnownLimit known, double amount, Moment fitsAt, boolean awaited, Moment now) {
        Moment news = known.knownAt().orLater(probedAt);
        return switch (known.source()) {
            case CONFIGURED -> Moment.NEVER;
            case HEADER ->
                !known.firm()
                        ? news.plus(ProbeSchedule.FRESH_SECONDS)
                        : fitsAt.since(now) > Hold.LONG_SECONDS
                                ? news.plus(ProbeSchedule.LONGEST_SECONDS)
                                : Moment.NEVER;
            case LEARNED -> {
                Moment due = probeAt(now);
                Moment worthwhile = probes.worthwhileAt(known, amount, fitsAt, now)
                        .orEarlier(news.orLater(due).plus(ProbeSchedule.LONGEST_SECONDS));
                // Probes of a slow limit may be minutes apart, and nobody is to wait that long for a guess.
                Moment stale = awaited ? refusedAt.orLater(probedAt).plus(ProbeSchedule.FRESH_SECONDS) : Moment.NEVER;
                yield (budget.hold(now) != null ? due : due.orLater(worthwhile)).orEarlier(stale);
            }
        };
    }

    /** From when the learned limits are due for a probe. A hold's own probe goes beyond them too. */
    public Moment probeAt(Moment now) {
        return budget.hold(now) != null ? now : probes.dueAt();
    }

    /** Other instances have sent this much. */
    public void sentElsewhere(Cost cost, Moment now) {
        log.addElsewhere(cost, now);
        log.trim(true, now);
        budget.charge(known -> true, cost, now);
    }

    /** After an outage, a hold or a limit that proved false, work resumes at the pace that got through lately. */
    public void restartRamp(Moment now) {
        double lately = Math.max(log.taken(now.plus(-1)), log.taken(now.plus(-LATELY_SECONDS)) / LATELY_SECONDS);
        ramp.restart(Math.max(lately, stated.perSecond(Unit.REQUESTS)), 1, now);
    }

    /** Takes over a pace that an earlier run has proven. */
    public void provenPace(double perSecond, Moment now) {
        ramp.restart(
                Math.max(perSecond, ramp.bucket().perSecond()), ramp.bucket().left(now), now);
    }

    /** The limits that refusals have shown. */
    public List<Explanation> explanations() {
        return explanations;
    }

    /** Forgets everything that was learned about limits. */
    public void reset(Moment now) {
        stated.remove(known -> true);
        dropHidden(_ -> true, now);
        log.forgetEvidence(Long.MAX_VALUE);
        explanations = List.of();
        proven = List.of();
        probes = LimitProbes.FRESH;
        randomShare = 0;
        serverSlots = new ServerSlots(guessedSlots, log);
        ramp = new Ramp(now);
    }

    private boolean goesAlone(Receipt receipt) {
        return receipt.equals(loneProbe);
    }

    /** When the latest attempt that is known to have been accepted was sent. */
    public Moment lastAccepted() {
        return lastAccepted;
    }
}
