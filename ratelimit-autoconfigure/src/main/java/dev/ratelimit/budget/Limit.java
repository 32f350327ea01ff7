package dev.ratelimit.budget;

/**
 * One limit, as a line of credit over time and a counter of what was used.
 *
 * <p>The level is credit minus use, clipped at the capacity. Clipping is booked as use, so taking is always
 * {@code used = max(used, floor) + cost}: a shared store can do that atomically and needs none of the arithmetic
 * that draws the line.
 */
public abstract class Limit extends Part {

    /** Where a limit came from. */
    public enum Source {
        HEADER,
        CONFIGURED,
        LEARNED,
        RAMP
    }

    final Unit unit;
    double capacity;
    double window = 60;
    double rate;
    boolean fixed;
    /** The credit at the time {@code at}; for a fixed window, until then. */
    double base;

    double at;
    double used;
    double owed;

    Limit(String key, Unit unit, double used) {
        super(key);
        this.unit = unit;
        this.used = used;
        this.base = used;
    }

    public abstract Source source();

    /** What a call of this cost must leave behind. */
    double reserve(double cost, boolean urgent, double now) {
        return 0;
    }

    /** Whether a call's estimate is replaced by its real usage. */
    public boolean settles() {
        return unit == Unit.TOKENS;
    }

    boolean expired(double now) {
        return false;
    }

    /** Called after a send, which this limit had delayed longest if {@code braked}. */
    void sent(double cost, boolean braked, double now) {}

    /** The totals were moved by these amounts, to match a store's. */
    void totalsMoved(double[] shift) {}

    final double credit(double now) {
        if (fixed) {
            return now < at ? base : base + capacity * (1 + Math.floor((now - at) / window));
        }
        return base + rate * (now - at);
    }

    public final double level(double now) {
        return Math.min(capacity, credit(now) - used);
    }

    /** Use below this would leave more than a full bucket. */
    public final double floor(double now) {
        return credit(now) - capacity;
    }

    /** Up to this use, a call may book its place for the given time. A window's next turn is too far off to book. */
    public final double ceiling(double cost, double time) {
        return credit(time) - needed(fixed ? cost : 0, false, time) + 1e-6;
    }

    /** A call that seems larger than the bucket goes out on a full one. */
    final double needed(double cost, boolean urgent, double now) {
        return Math.min(capacity, cost + reserve(cost, urgent, now));
    }

    /** Seconds until the level has risen by this much. */
    final double timeToGain(double amount, double perSecond, double now) {
        if (amount <= 1e-7) {
            return 0;
        }
        if (!fixed) {
            return amount / perSecond;
        }
        double end = now < at ? at : at + window * (1 + Math.floor((now - at) / window));
        return end - now + window * (Math.ceil(amount / capacity) - 1) + 1e-6;
    }

    /** The least wait for a call behind others that cost {@code ahead}: no reserve and no neighbour. */
    final double leastWait(double ahead, double cost, double now) {
        return timeToGain(ahead + Math.min(capacity, cost) - level(now), Math.max(rate, limit() / window), now);
    }

    /** Hands over what was spent of a configured window while the store could not be told. */
    public final double drainOwed() {
        double drained = owed;
        owed = 0;
        return drained;
    }

    final void take(double cost, double now) {
        owed = floor(now) > used ? 0 : owed;
        used = Math.max(used, floor(now)) + cost;
    }

    /** Starts a new stretch of the line here, so that the rate or capacity can change from now on. */
    final void bend(double now) {
        if (!fixed) {
            base = used + level(now);
            at = now;
        }
    }

    public final Unit unit() {
        return unit;
    }

    /** What one window allows. */
    public double limit() {
        return fixed ? capacity : rate * window;
    }

    public final double window() {
        return window;
    }

    public final double used() {
        return used;
    }

    /** Takes a store's counter. With {@code keepLevel} the line moves along, because the old count is void. */
    public final void used(double value, boolean keepLevel) {
        if (keepLevel) {
            base += value - used;
        }
        used = value;
    }

    @Override
    public void exchange(Fields fields) {
        super.exchange(fields);
        capacity = fields.number("capacity", capacity);
        window = fields.number("window", window);
        rate = fields.number("rate", rate);
        fixed = fields.flag("fixed", fixed);
        base = fields.number("base", base);
        at = fields.time("at", at);
    }
}
