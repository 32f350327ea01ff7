package dev.ratelimit.budget;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Reads a scope's answers into its budget: snapshots, refusals and usage. */
public final class Learner {

    private static final double IDLE_SECONDS = 10;
    private static final double SHORTEST_BLIND_PAUSE = 0.25;
    private static final double LONGEST_BLIND_PAUSE = 30;
    /** After this many bursts of refusals with nothing accepted between, a window is likelier than a bucket. */
    private static final int DROUGHT = 3;

    private final Budget budget;
    private final Ramp ramp;
    private final Crowd crowd = new Crowd();
    private double lastSentAt = Double.NEGATIVE_INFINITY;
    private double busySince;
    private double busyRequests;
    private double busyTokens;
    private int busyGeneration;
    private double burstSeenAt = Double.NEGATIVE_INFINITY;
    private double acceptedAtBurst = Double.NaN;
    private int dryBursts;
    private boolean answered;

    public Learner(Budget budget, double now) {
        this.budget = budget;
        this.ramp = new Ramp(now);
        budget.add(ramp);
    }

    /** A call goes out now, beside {@code running} others, having been delayed last by {@code brake}. */
    public void sent(Receipt receipt, int running, @Nullable Limit brake, double now) {
        receipt.sentAt = now;
        receipt.running = running;
        if (now - lastSentAt > IDLE_SECONDS || busyGeneration != budget.generation) {
            busySince = now;
            busyGeneration = budget.generation;
            busyRequests = Tally.accepted(Unit.REQUESTS, receipt.totals, receipt.totals) - 1;
            busyTokens = Tally.accepted(Unit.TOKENS, receipt.totals, receipt.totals) - receipt.cost[Tally.TOKENS];
        }
        lastSentAt = now;
        ramp.blind = answered && budget.limits().length == 1;
        for (Limit limit : budget.limits()) {
            double capacity = limit.capacity;
            limit.sent(receipt.cost[limit.unit.ordinal()], limit == brake, now);
            if (limit.fixed && limit.capacity > capacity) {
                // What a window has just been widened by is untried, so it is not entered at full speed.
                ramp.restart(0, now);
            }
        }
    }

    public void observe(Receipt receipt, Snapshot snapshot) {
        if (receipt.generation != budget.generation) {
            return;
        }

        for (Reading reading : snapshot.readings()) {
            Double remaining = reading.remaining();
            if (remaining == null || isSum(reading, snapshot)) {
                continue;
            }
            String key = StatedLimit.keyOf(reading);
            Limit known = budget.find(key);
            if (known == null) {
                // The same bucket, taken for another window until now.
                String stem = key.replace(":long", "");
                budget.removeIf(limit -> limit.key().replace(":long", "").equals(stem)
                        && reading.limit() != null
                        && limit.capacity == reading.limit());
            }
            if ((known == null ? budget.part(key) : known) instanceof StatedLimit stated) {
                stated.observe(reading, remaining, receipt, budget.totals, snapshot.receivedAt(), receipt.refused);
            }
        }
    }

    /** A token dimension that only adds up the input and output ones is no bucket of its own. */
    private static boolean isSum(Reading reading, Snapshot snapshot) {
        if (reading.unit() != Unit.TOKENS || reading.limit() == null) {
            return false;
        }
        double parts = 0;
        for (Reading other : snapshot.readings()) {
            parts += other.unit().compareTo(Unit.TOKENS) > 0 && other.limit() != null ? other.limit() : 0;
        }
        return parts == reading.limit();
    }

    /** Returns how far the real tokens exceed the estimate. */
    public double used(Receipt receipt, Demand demand, Usage usage) {
        return budget.charges.learn(demand, usage) - receipt.cost[Tally.TOKENS];
    }

    /** A call succeeded, so the provider has had its chance to state its limits. */
    public void succeeded(Receipt receipt) {
        answered = true;
        crowd.accepted(receipt.running);
    }

    /** A call succeeded while others waited for its slot. */
    public void saturated(double now) {
        budget.slots().saturated(now);
    }

    /** Lets a success lift a block of this or an enclosing budget. */
    public static void relieve(Budget blocked, Receipt receipt, double now) {
        blocked.pause().succeeded(receipt.sentAt, now);
    }

    /** The provider took nothing for this call. Call this before {@link #observe}. */
    public void refused(Receipt receipt) {
        receipt.refused = true;
        budget.book(Tally.REFUSED_REQUESTS, 1);
        budget.book(Tally.REFUSED_TOKENS, receipt.cost[Tally.TOKENS]);
    }

    /** Refused while this many earlier calls were running. */
    public void tooConcurrent(int running, double now) {
        budget.slots().refused(running, now);
        ramp.restart(ramp.rate / 2, now);
    }

    /** Whether a refusal that gives no reason, with this many earlier calls running, is for concurrency. */
    public boolean looksConcurrent(Receipt receipt, int running, double now) {
        if (budget.slots().isLearned(now)) {
            if (crowd.isBelieved() && !crowd.isNear(running)) {
                // The earlier ones matched by chance.
                budget.slots().forget(now);
                crowd.restart(running);
            }
            return crowd.isBelieved();
        }
        if (hidden(Unit.REQUESTS) == null) {
            crowd.restart(running);
            return false;
        }
        boolean capped = crowd.pointsAtCap(
                running, Tally.accepted(Unit.REQUESTS, receipt.totals, budget.totals) - acceptedAtBurst);
        if (capped) {
            budget.forget(HiddenLimit.keyOf(Unit.REQUESTS));
        }
        return capped;
    }

    /** The provider asked for a wait. */
    public void hinted(double seconds, double now) {
        budget.pause().start(seconds > Pause.LONGEST_SECONDS ? Pause.Why.LONG_HINT : Pause.Why.HINT, seconds, now);
    }

    /** A call went through although it should not have, so limits that its answer did not confirm are void. */
    public void probeSucceeded(Receipt receipt, double now) {
        budget.removeIf(
                limit -> limit instanceof StatedLimit && limit.version < receipt.sentAt && limit.level(now) < 0);
        restart(now);
    }

    /** Work resumes gradually after an outage or a block. */
    public void restart(double now) {
        ramp.restart(0, now);
    }

    /** Pauses the scope and, unless the headers explain the refusal, learns the limit behind it. */
    public void rateLimited(Receipt receipt, Unit unit, @Nullable Double hint, Snapshot snapshot, double now) {
        boolean sameBurst =
                receipt.sentAt <= Math.max(burstSeenAt, budget.pause().setAt());
        boolean explained = explained(receipt, snapshot, now);
        if (!sameBurst) {
            double requests = Tally.accepted(Unit.REQUESTS, receipt.totals, budget.totals);
            dryBursts = requests <= acceptedAtBurst ? dryBursts + 1 : 0;
            burstSeenAt = now;
        }
        acceptedAtBurst = Tally.accepted(Unit.REQUESTS, receipt.totals, budget.totals);
        Double toMinute = snapshot.toClockMinute();
        boolean untilMinute = toMinute != null
                && !explained
                && (hint == null ? dryBursts == DROUGHT : hint > 3 && Math.abs(hint - toMinute) <= 1.5);
        if (hint != null) {
            hinted(hint, now);
        } else if (!sameBurst) {
            budget.pause().start(Pause.Why.BACKOFF, toMinute != null && untilMinute ? toMinute : blindPause(unit), now);
        }
        double safePace = 0;
        if (!explained && receipt.generation == budget.generation && (hint == null || hint <= Pause.LONGEST_SECONDS)) {
            Unit counted = receipt.cost[Tally.TOKENS] > 0 ? unit : Unit.REQUESTS;
            safePace = learn(receipt, counted, sameBurst, snapshot, untilMinute, hint != null, now);
        }
        if (!sameBurst) {
            ramp.restart(safePace, now);
        }
    }

    /** Without a hint. It is short while calls get through, because a shallow bucket overflows during a pause. */
    private double blindPause(Unit unit) {
        if (dryBursts > 0) {
            return Math.min(LONGEST_BLIND_PAUSE, Math.pow(2, dryBursts));
        }
        return hidden(unit) instanceof HiddenLimit limit
                ? Math.max(SHORTEST_BLIND_PAUSE, Math.min(1, 2 * limit.gap()))
                : 2 * SHORTEST_BLIND_PAUSE;
    }

    private @Nullable Limit hidden(Unit unit) {
        return budget.find(HiddenLimit.keyOf(unit));
    }

    private boolean explained(Receipt receipt, Snapshot snapshot, double now) {
        for (Reading reading : snapshot.readings()) {
            Double remaining = reading.remaining();
            double cost = receipt.cost[reading.unit().ordinal()];
            if (remaining == null) {
                continue;
            }
            if (remaining - reading.rounding() < (reading.unit() == Unit.REQUESTS ? 1 : 1.5 * cost)) {
                return true;
            }
            if (reading.unit() == Unit.TOKENS
                    && remaining < receipt.cost[Tally.INPUT] + receipt.cost[Tally.OUTPUT_CAP]) {
                budget.charges.capCharged(true, true);
                return true;
            }
        }
        boolean nearlySpent = false;
        for (Limit limit : snapshot.readings().isEmpty() ? budget.limits() : new Limit[0]) {
            if (limit instanceof StatedLimit stated
                    && limit.level(now) < Math.max(receipt.cost[limit.unit.ordinal()], limit.capacity / 20)) {
                stated.emptied(receipt, budget.totals, now);
                nearlySpent = true;
            }
        }
        return nearlySpent;
    }

    private double learn(
            Receipt receipt,
            Unit unit,
            boolean sameBurst,
            Snapshot snapshot,
            boolean untilMinute,
            boolean hinted,
            double now) {
        boolean known = hidden(unit) != null;
        if (!(budget.part(HiddenLimit.keyOf(unit)) instanceof HiddenLimit limit)) {
            return 0;
        }
        double cost = receipt.cost[unit.ordinal()];
        double accepted = Tally.accepted(unit, receipt.totals, budget.totals);
        double resumeAt = now + budget.pause().remaining(now);
        Double toMinute = snapshot.toClockMinute();
        var empty = new HiddenLimit.Empty(
                receipt.sentAt,
                accepted,
                cost,
                receipt.mark(limit, budget.totals),
                resumeAt,
                untilMinute && toMinute != null ? (Double) Math.max(resumeAt, now + toMinute) : null,
                hinted);
        if (!known) {
            double burst = accepted - (unit == Unit.REQUESTS ? busyRequests : busyTokens);
            limit.first(
                    empty,
                    burst,
                    Math.max(0.05, receipt.sentAt - busySince),
                    snapshot.statedRate() != null ? snapshot.statedRate() : headerRate(unit));
        } else if (sameBurst) {
            limit.stillEmpty(receipt.sentAt, accepted, cost);
        } else {
            limit.next(empty);
        }
        return limit.safePace();
    }

    /** A minute's limit is often enforced a second at a time, so its rate is the best first guess. */
    private @Nullable Double headerRate(Unit unit) {
        return Arrays.stream(budget.limits())
                .filter(limit -> limit instanceof StatedLimit && limit.unit == unit && limit.window == 60)
                .map(limit -> limit.capacity / 60)
                .min(Double::compare)
                .orElse(null);
    }

    /** Forgets everything that was learned. */
    public void reset(double now) {
        budget.removeIf(limit -> limit instanceof StatedLimit || limit instanceof HiddenLimit);
        budget.slots().forget(now);
        ramp.restart(0, now);
    }
}
