package dev.ratelimit.budget;

import org.jspecify.annotations.Nullable;

/**
 * A limit that responses report.
 *
 * <p>A reading describes the moment its request was admitted, so the line is anchored on the newest <em>sent</em>
 * request that has answered. Two anchors some seconds apart show what others take from the same quota.
 */
final class StatedLimit extends Limit {

    static final String PREFIX = "header:";

    private static final double RESERVE_SECONDS = 0.3;
    private static final double MEASURE_SECONDS = 2;
    private static final double LEAST_SHARE = 0.1;
    private static final double WARY_SECONDS = 10;
    private static final double LIFE_SECONDS = 600;

    private final Charges charges;
    private double sequence = Double.NEGATIVE_INFINITY;
    /** The share of the refill that others take. */
    private double drain;

    private boolean measured;
    private double refusedAt = Double.NEGATIVE_INFINITY;
    private @Nullable Sample start;

    private record Sample(Receipt receipt, double level, double mark) {}

    StatedLimit(String key, Unit unit, double used, Charges charges) {
        super(key, unit, used);
        this.charges = charges;
    }

    static String keyOf(Reading reading) {
        // One header can report the minute's bucket or the day's, whichever is tighter.
        boolean daily =
                reading.refill() == Reading.Refill.CONTINUOUS && reading.window() != null && reading.window() > 60;
        return PREFIX + reading.unit().ordinal() + ":" + reading.name() + (daily ? ":long" : "");
    }

    @Override
    public Source source() {
        return Source.HEADER;
    }

    @Override
    public double limit() {
        return capacity;
    }

    @Override
    public boolean settles() {
        return unit == Unit.TOKENS && charges.reserves();
    }

    @Override
    boolean expired(double now) {
        return now > Math.max(version, at) + LIFE_SECONDS
                && (level(now) >= capacity / 2 || now > version + window + LIFE_SECONDS);
    }

    @Override
    double reserve(double cost, boolean urgent, double now) {
        double error = unit == Unit.REQUESTS ? 0 : 2 * charges.relativeError() * cost;
        if (urgent || fixed) {
            return error;
        }
        double seconds = RESERVE_SECONDS * (1 + 2 * drain) + (now - refusedAt < WARY_SECONDS ? RESERVE_SECONDS : 0);
        if (!measured) {
            // Until the refill has been measured, part of what came in since the anchor may be someone else's.
            seconds += RESERVE_SECONDS;
        }
        return Math.min(capacity / 2, seconds * capacity / window) + error;
    }

    /** Anchors on a reading, unless a later send has already answered. */
    void observe(
            Reading reading, double remaining, Receipt receipt, double[] totals, double receivedAt, boolean refused) {
        if (refused) {
            refusedAt = receivedAt;
        }
        if (receipt.sequence() <= sequence) {
            return;
        }
        boolean first = capacity == 0;
        double stated = reading.limit() != null
                ? Math.max(reading.limit(), remaining)
                : Math.max(capacity, remaining + receipt.cost[unit.ordinal()]);
        if (stated < 1) {
            stated = 1;
        }
        if (stated != capacity) {
            start = null;
        }
        capacity = stated;
        sequence = receipt.sequence();
        double mark = markOf(receipt, totals, receivedAt);
        if (reading.refill() == Reading.Refill.CONTINUOUS) {
            fixed = false;
            window = reading.window() == null ? 60 : reading.window();
            double level = refine(reading, remaining) - notYetGenerated(receipt);
            double undercounted = unit == Unit.TOKENS ? weighCap(level, receipt, totals) : 0;
            measure(new Sample(receipt, level, mark), reading.rounding(), totals);
            // A neighbour that watches the same headers sees the same surplus, so only our share of it is counted on.
            double surplus = Math.max(0, level - reserve(0, false, receivedAt) - receipt.cost[unit.ordinal()]);
            base = level - surplus * Math.min(1 - LEAST_SHARE, drain) + mark - undercounted;
            at = receipt.sentAt;
            rate = capacity / window * Math.max(LEAST_SHARE, 1 - drain);
        } else {
            placeWindow(reading, receipt, receivedAt, first || !fixed);
            base = remaining + mark;
            rate = capacity / window;
        }
        changed(receipt.sentAt);
    }

    /**
     * The counter at a send. Refill that overflowed since then counts against the reading, but no more than came
     * in since: what an older line booked late may belong to the time before.
     */
    private double markOf(Receipt receipt, double[] totals, double now) {
        int place = unit.ordinal();
        double withoutOverflow = used - (totals[place] - receipt.totals[place]);
        double mostOverflow = capacity / window * Math.max(0, now - receipt.sentAt) + (fixed ? capacity : 0);
        return Math.max(
                receipt.knows(this) ? receipt.mark(this, totals) : receipt.totals[place],
                withoutOverflow - mostOverflow);
    }

    /** The time until full is finer than a whole count, and shows an overdrawn bucket. */
    private double refine(Reading reading, double remaining) {
        if (reading.reset() == null || reading.reset() == 0) {
            return remaining - reading.rounding();
        }
        double implied = capacity - reading.reset() * capacity / window;
        if (remaining == 0 && implied < 0) {
            return Math.max(implied, -capacity);
        }
        return implied > remaining && implied < remaining + 1 && reading.reset() % 1 != 0
                ? implied
                : remaining - reading.rounding();
    }

    /** Output is charged as it is generated, so calls that were running had about half of theirs still to come. */
    private double notYetGenerated(Receipt receipt) {
        return unit == Unit.OUTPUT_TOKENS
                ? Math.min(capacity / 2, receipt.cost[Tally.OUTPUT] * (1 + receipt.running / 2.0))
                : 0;
    }

    /** Tells from the level whether output caps are charged; returns what later sends then cost beyond their booking. */
    private double weighCap(double level, Receipt receipt, double[] totals) {
        Sample from = start;
        if (receipt.refused) {
            return 0;
        }
        if (capacity - level < receipt.cost[Tally.OUTPUT_CAP] / 2) {
            charges.capCharged(false, true);
            return 0;
        }
        if (from == null) {
            return 0;
        }
        double caps = receipt.totals[Tally.OUTPUT_CAP] - from.receipt.totals[Tally.OUTPUT_CAP];
        double input = receipt.totals[Tally.INPUT] - from.receipt.totals[Tally.INPUT];
        double available = from.level + capacity / window * (receipt.sentAt - from.receipt.sentAt);
        if (caps < input / 2 + capacity / window * 0.1
                || totals[Tally.REFUSED_REQUESTS] != from.receipt.totals[Tally.REFUSED_REQUESTS]) {
            return 0;
        }
        double share = (Math.min(capacity, available) - level - input) / caps;
        // Requests that overtake each other on the way hide one or two of them.
        boolean several = receipt.sequence() - from.receipt.sequence() >= 5;
        boolean changed = available - level - input < caps / 2
                ? several && charges.capCharged(false, true)
                : Math.abs(share - 1) < 0.15 && charges.capCharged(true, false);
        if (!changed) {
            return 0;
        }
        start = null;
        // What caps do not explain, others took.
        drain = share > 0.5 ? 0 : Math.max(0, Math.min(1, share * caps / (available - from.level + 1)));
        return share > 0.5 ? totals[Tally.OUTPUT_CAP] - receipt.totals[Tally.OUTPUT_CAP] : 0;
    }

    private void measure(Sample sample, double rounding, double[] totals) {
        Sample from = start;
        double nominal = capacity / window;
        if (from == null) {
            start = sample;
            return;
        }
        double elapsed = sample.receipt.sentAt - from.receipt.sentAt;
        double refill = nominal * elapsed;
        int refusals = unit == Unit.REQUESTS ? Tally.REFUSED_REQUESTS : Tally.REFUSED_TOKENS;
        double spent = Math.max(0, sample.mark - from.mark - (totals[refusals] - from.receipt.totals[refusals]));
        // Rounding, jitter on the way there, and estimates that missed.
        double noise =
                1 + 2 * rounding + nominal * 0.05 + (unit == Unit.REQUESTS ? 0 : charges.relativeError() * spent / 2);
        // What overflowed a full bucket was taken by nobody.
        double expected = Math.min(from.level + refill - spent, capacity - sample.receipt.cost[unit.ordinal()]);
        double missing = expected - sample.level;
        boolean ripe = elapsed >= MEASURE_SECONDS && refill >= 4 * noise;
        if (elapsed <= 0 || !(ripe || missing > 2 * noise)) {
            return;
        }
        // Over less than a second, two requests that overtook each other would look like a neighbour taking all.
        double share = Math.min(1, missing > noise ? missing / Math.max(refill, nominal) : 0);
        // A neighbour that has plainly left is forgotten at once.
        drain = !ripe || !measured ? Math.max(drain, share) : share < drain / 2 ? share : (drain + share) / 2;
        if (ripe) {
            measured = true;
            start = sample;
        }
    }

    /** Every reading of a window gives a latest possible end, so the earliest of those is kept. */
    private void placeWindow(Reading reading, Receipt receipt, double receivedAt, boolean first) {
        Double reset = reading.reset();
        double longest =
                reading.window() != null ? reading.window() : Math.max(first ? 0 : window, reset == null ? 60 : reset);
        window = Math.max(1, longest);
        fixed = true;
        if (reset == null || reading.refill() == Reading.Refill.SLIDING) {
            at = receivedAt + window;
            return;
        }
        double end = receivedAt + reset + 0.02;
        boolean sameWindow = !first && receivedAt < at && receipt.sentAt + reset - 2 < at;
        at = sameWindow ? Math.min(at, end) : end;
    }

    /** A refusal without headers came when this limit was nearly spent, so it was. */
    void emptied(Receipt receipt, double[] totals, double now) {
        refusedAt = now;
        if (!fixed && receipt.sequence() > sequence) {
            sequence = receipt.sequence();
            base = receipt.mark(this, totals);
            at = receipt.sentAt;
            start = null;
            changed(at);
        }
    }

    @Override
    void totalsMoved(double[] shift) {
        sequence += shift[Tally.REQUESTS];
        start = null;
    }

    @Override
    public void exchange(Fields fields) {
        super.exchange(fields);
        sequence = fields.number("sequence", sequence);
        drain = fields.number("drain", drain);
        measured = fields.flag("measured", measured);
        refusedAt = fields.time("refusedAt", refusedAt);
    }
}
