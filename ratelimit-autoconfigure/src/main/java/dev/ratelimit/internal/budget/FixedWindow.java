package dev.ratelimit.internal.budget;

/** Gives everything back at once, each time a window ends. */
public final class FixedWindow implements Limit {

    private final double capacity;
    private final double seconds;
    private double left;
    private Moment end;

    public FixedWindow(double capacity, double seconds, double left, Moment end) {
        this.capacity = capacity;
        this.seconds = seconds;
        this.left = left;
        this.end = end;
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
        return end.isAfter(now) ? Math.min(capacity, left) : capacity;
    }

    @Override
    public Moment reaches(double amount, Moment now) {
        double missing = amount - left(now);
        double fromNextWindow = amount - Math.max(0, left(now));
        return missing <= ROUNDING
                ? now
                : resetsAt(now).plus(seconds * Math.max(0, Math.ceil(fromNextWindow / capacity) - 1) + ROUNDING);
    }

    @Override
    public void take(double amount, Moment at) {
        left = left(at) - amount;
        end = resetsAt(at);
    }

    @Override
    public Moment resetsAt(Moment now) {
        return end.isAfter(now) ? end : end.plus(seconds * (1 + Math.floor(now.since(end) / seconds)));
    }

    @Override
    public String kind() {
        return "fixed window";
    }

    @Override
    public double drySeconds(Moment now) {
        return resetsAt(now).since(now);
    }
}
