package dev.ratelimit.internal.budget;

/** A point on this process's monotonic clock. Spans between two are plain seconds. */
public record Moment(double seconds) implements Comparable<Moment> {

    public static final Moment NEVER = new Moment(Double.POSITIVE_INFINITY);
    public static final Moment LONG_AGO = new Moment(Double.NEGATIVE_INFINITY);

    public Moment plus(double span) {
        return new Moment(seconds + span);
    }

    public double since(Moment earlier) {
        return seconds - earlier.seconds;
    }

    public boolean isAfter(Moment other) {
        return seconds > other.seconds;
    }

    public Moment orEarlier(Moment other) {
        return isAfter(other) ? other : this;
    }

    public Moment orLater(Moment other) {
        return isAfter(other) ? this : other;
    }

    @Override
    public int compareTo(Moment other) {
        return Double.compare(seconds, other.seconds);
    }
}
