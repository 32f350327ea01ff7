package dev.ratelimit.budget;

import org.jspecify.annotations.Nullable;

/**
 * A limit that no header reports, learned from refusals.
 *
 * <p>Between two refusals a bucket went from empty to empty, so what it accepted is its rate. The line runs just
 * under that and rises with every accepted call, faster the rougher the measurement, until the next refusal
 * measures again or the limit has plainly gone.
 */
final class HiddenLimit extends Limit {

    static final String PREFIX = "learned:";

    private static final double MARGIN = 0.02;
    /** A precisely known rate is overtaken after this many calls or seconds, whichever takes longer. */
    private static final double PROBE_CALLS = 60;

    private static final double PROBE_SECONDS = 10;
    private static final double GONE_FACTOR = 8;
    private static final double IDLE_SECONDS = 600;
    private static final double MINUTE = 60;
    private static final double HINTS_PER_GAP = 20;
    private static final double TIMER_SLACK = 0.01;

    /** The measured rate, and how many calls the measurement spans; 0 calls for a guess. */
    private double estimate;

    private double evidence;
    /** Where the measurement starts. */
    private double originAt;

    private double originAccepted;
    /** The latest refusal, and the end of its pause. */
    private double emptyAt;

    private double emptyAccepted;
    private double resumeAt;
    /** What was accepted before the first refusal: the most that the bucket is known to hold. */
    private double depth;

    private double callCost = 1;
    private double callsSince;
    private double sentAt;
    private boolean rested;
    private boolean windowRuledOut;

    /** Whether the window's capacity is a count that later refusals of the same burst still lower. */
    private boolean counting;
    /** How fast the line's rate rose at the latest send, per second. */
    private double climb;

    /**
     * A refusal as the learner sees it.
     *
     * @param accepted the running total that the provider had accepted when it refused
     * @param minuteEnd the provider's next clock minute, if the pause lasts until then
     * @param hinted whether the provider set the pause
     */
    record Empty(
            double at,
            double accepted,
            double cost,
            double mark,
            double resumeAt,
            @Nullable Double minuteEnd,
            boolean hinted) {}

    HiddenLimit(Unit unit, double used) {
        super(keyOf(unit), unit, used);
    }

    static String keyOf(Unit unit) {
        return PREFIX + unit.ordinal();
    }

    @Override
    public Source source() {
        return Source.LEARNED;
    }

    @Override
    boolean expired(double now) {
        return now - Math.max(sentAt, resumeAt) > IDLE_SECONDS
                || (fixed ? capacity / MINUTE : rate) > GONE_FACTOR * estimate;
    }

    /** The pace to resume at; 0 while the rate is only a guess. */
    double safePace() {
        return evidence > 0 && !fixed ? estimate / callCost : 0;
    }

    /** The seconds between two calls at the measured rate. */
    double gap() {
        return callCost / estimate;
    }

    /** Starts from one refusal, after {@code burst} was accepted in {@code seconds}. */
    void first(Empty empty, double burst, double seconds, @Nullable Double statedRate) {
        callCost = Math.max(1, empty.cost);
        depth = Math.max(callCost, burst * Math.min(1, MINUTE / seconds));
        double most = Math.max(callCost, burst) / seconds;
        boolean plausible = statedRate != null && statedRate <= 2 * most;
        estimate = statedRate != null && plausible ? statedRate : most / 2;
        evidence = plausible ? PROBE_CALLS : 0;
        originAt = empty.at;
        originAccepted = empty.accepted;
        if (empty.minuteEnd != null) {
            asWindow(empty, plausible ? Math.max(depth, estimate * MINUTE) : depth, empty.minuteEnd);
        } else {
            asBucket(empty);
        }
    }

    /** Measures against the refusal before. */
    void next(Empty empty) {
        double accepted = Math.max(0, empty.accepted - emptyAccepted);
        double seconds = Math.max(1e-3, empty.at - emptyAt);
        if (fixed) {
            double windowEnd = at + MINUTE * Math.max(0, Math.ceil((empty.at - at) / MINUTE));
            // Calls overtake each other on the way, so all that were sent count until they too are refused.
            double thisWindow = used - empty.cost - (credit(empty.at) - capacity);
            if (empty.hinted ? empty.minuteEnd != null : thisWindow >= depth / 2) {
                asWindow(empty, Math.max(depth / 2, thisWindow), empty.minuteEnd == null ? windowEnd : empty.minuteEnd);
                evidence = capacity / callCost;
                counting = true;
                return;
            }
            windowRuledOut = true;
            evidence = 0;
        } else if (empty.minuteEnd != null && !windowRuledOut) {
            asWindow(empty, Math.max(depth, estimate * MINUTE * Math.min(1, evidence / PROBE_CALLS)), empty.minuteEnd);
            evidence = 0;
            return;
        }
        if (rested) {
            // The bucket overflowed while nothing was asked of it, so the count says nothing about its rate.
            estimate = Math.max(estimate, lately(empty));
            originAt = empty.at;
            originAccepted = empty.accepted;
        } else {
            measure(empty, accepted, seconds);
        }
        asBucket(empty);
    }

    private void measure(Empty empty, double accepted, double seconds) {
        if (Math.abs(accepted - estimate * seconds) > 2 * callCost + 0.05 * accepted) {
            originAt = emptyAt;
            originAccepted = emptyAccepted;
        }
        double total = Math.max(0, empty.accepted - originAccepted);
        double average = Math.max(total, callCost / 2) / Math.max(seconds, empty.at - originAt);
        // A shallow bucket overflows during a pause or a slow start; then the last calls tell more.
        estimate = Math.max(callCost / MINUTE, Math.max(average, lately(empty)));
        evidence = Math.max(1, total / callCost);
    }

    /** The rate that the bucket must have had, even if it was full when the pause ended or the line overtook it. */
    private double lately(Empty empty) {
        double seconds = empty.at - resumeAt;
        double sincePause = seconds > 0 ? (empty.accepted - emptyAccepted - depth) / seconds : 0;
        // From where a rising line crosses the true rate, it takes this long to drain the bucket.
        double draining = Math.sqrt(2 * depth / climb);
        return climb > 0 && draining * rate < callsSince * callCost
                ? Math.max(sincePause, rate - climb * draining)
                : sincePause;
    }

    private void asBucket(Empty empty) {
        fixed = false;
        if (empty.hinted) {
            // A refusal falls anywhere in the gap between two permits, so a hint is seldom a tiny part of that gap.
            estimate = Math.max(estimate, callCost / (HINTS_PER_GAP * Math.max(1e-3, empty.resumeAt - empty.at)));
        }
        rate = estimate * (evidence > 0 ? 1 - MARGIN : 1);
        capacity = Math.max(callCost + estimate * TIMER_SLACK, depth - estimate);
        // A measured rate has been filling the bucket during the pause; a guess gets no such credit.
        double saved = evidence > 0 ? Math.min(capacity, rate * (empty.resumeAt - empty.at)) : 0;
        base = empty.mark + Math.max(empty.cost, saved);
        at = empty.resumeAt;
        mark(empty);
    }

    private void asWindow(Empty empty, double limit, double end) {
        fixed = true;
        windowOf(limit);
        base = used;
        at = end;
        mark(empty);
    }

    private void windowOf(double limit) {
        capacity = Math.max(callCost, limit);
        depth = capacity;
        estimate = capacity / MINUTE;
        rate = estimate;
    }

    private void mark(Empty empty) {
        emptyAt = empty.at;
        emptyAccepted = empty.accepted;
        resumeAt = empty.resumeAt;
        callsSince = 0;
        rested = false;
        climb = 0;
        counting = false;
        changed(empty.at);
    }

    /** A later refusal of the same burst: it was not accepted, and the bucket was still empty then. */
    void stillEmpty(double when, double accepted, double cost) {
        base += fixed ? 0 : cost;
        if (counting) {
            windowOf(capacity - cost);
        }
        if (when > emptyAt) {
            if (originAt == emptyAt) {
                originAt = when;
                originAccepted = accepted;
            }
            emptyAt = when;
            emptyAccepted = accepted;
        }
        changed(when);
    }

    @Override
    void sent(double cost, boolean braked, double now) {
        rested |= now - Math.max(sentAt, resumeAt) > 1 + Math.max(capacity, 2 * cost) / rate;
        sentAt = now;
        callCost += (Math.max(1, cost) - callCost) / 16;
        // Only running at the limit shows that there may be more.
        if (fixed) {
            widenWindow(cost, now);
        } else if (braked) {
            callsSince++;
            bend(now);
            double before = rate;
            rate = estimate * factor(now);
            climb = (rate - before) * rate / callCost;
            changed(now);
        }
    }

    private double factor(double now) {
        if (evidence == 0) {
            return 1 + callsSince * callCost / Math.max(4 * callCost, Math.min(depth, estimate * PROBE_SECONDS));
        }
        double age = Math.min(callsSince / PROBE_CALLS, (now - resumeAt) / PROBE_SECONDS);
        return 1
                - MARGIN
                + MARGIN * age * age * Math.max(1, age / 2)
                + 2 * callsSince / ((evidence + 1) * (evidence + 1));
    }

    private void widenWindow(double cost, double now) {
        callsSince++;
        boolean triedThisWindow = version >= at + MINUTE * Math.floor((now - at) / MINUTE);
        // The first window may have been mostly spent before we came, so its count is only a floor.
        boolean guess = evidence == 0;
        boolean due = guess ? now >= resumeAt : now >= at && !triedThisWindow && callsSince >= PROBE_CALLS;
        if (due && level(now) < cost) {
            double step = guess ? capacity : Math.max(callCost, Math.max(capacity * MARGIN, capacity - depth));
            base = credit(now) + step;
            at += MINUTE * (1 + Math.floor((now - at) / MINUTE));
            capacity += step;
            changed(now);
        }
    }

    @Override
    void totalsMoved(double[] shift) {
        double moved = Tally.accepted(unit, shift, shift);
        originAccepted += moved;
        emptyAccepted += moved;
    }

    @Override
    public void exchange(Fields fields) {
        super.exchange(fields);
        estimate = fields.number("estimate", estimate);
        evidence = fields.number("evidence", evidence);
        originAt = fields.time("originAt", originAt);
        originAccepted = fields.number("originAccepted", originAccepted);
        emptyAt = fields.time("emptyAt", emptyAt);
        emptyAccepted = fields.number("emptyAccepted", emptyAccepted);
        resumeAt = fields.time("resumeAt", resumeAt);
        depth = fields.number("depth", depth);
        callCost = fields.number("callCost", callCost);
        callsSince = fields.number("callsSince", callsSince);
        sentAt = fields.time("sentAt", sentAt);
        windowRuledOut = fields.flag("windowRuledOut", windowRuledOut);
        counting = fields.flag("counting", counting);
        climb = fields.number("climb", climb);
    }
}
