package dev.ratelimit.internal.budget;

/** Counts this window's use, and the last window's times the part of this one that is still to come. */
public final class WeightedWindow implements Limit {

    private final double capacity;
    private final double seconds;
    private Counts counts;

    /** What was used in the window that ends at {@code end}, and in the one before. */
    public record Counts(double last, double current, Moment end) {}

    public WeightedWindow(double capacity, double seconds, Counts counts) {
        this.capacity = capacity;
        this.seconds = seconds;
        this.counts = counts;
    }

    private Counts countsAt(Moment now) {
        double turns = counts.end.isAfter(now) ? 0 : 1 + Math.floor(now.since(counts.end) / seconds);
        return turns == 0 ? counts : new Counts(turns == 1 ? counts.current : 0, 0, counts.end.plus(turns * seconds));
    }

    @Override
    public String kind() {
        return "weighted window";
    }

    @Override
    public double capacity() {
        return capacity;
    }

    @Override
    public double perSecond() {
        return capacity / seconds;
    }

    @Override
    public double left(Moment now) {
        Counts used = countsAt(now);
        return capacity - used.current - used.last * Math.min(1, used.end.since(now) / seconds);
    }

    @Override
    public Moment reaches(double amount, Moment now) {
        double missing = amount - left(now);
        if (missing <= ROUNDING) {
            return now;
        }
        Counts used = countsAt(now);
        double afterTurn = amount - (capacity - used.current);
        if (afterTurn <= 0) {
            return used.end.plus(seconds * afterTurn / used.last);
        }
        // What is taken on the way fades in its turn, so beyond the next window it comes at the average rate.
        return used.end.plus(
                afterTurn < used.current
                        ? seconds * afterTurn / used.current
                        : (used.current > 0 ? seconds : 0) + (afterTurn - used.current) / perSecond());
    }

    @Override
    public void take(double amount, Moment at) {
        Counts used = countsAt(at);
        counts = new Counts(used.last, Math.max(0, used.current + amount), used.end);
    }

    @Override
    public double drySeconds(Moment now) {
        Counts used = countsAt(now);
        return used.end.since(now) * Math.max(0, 1 - used.last / capacity);
    }

    @Override
    public boolean dependsOnWhenItWasSpent() {
        return true;
    }
}
