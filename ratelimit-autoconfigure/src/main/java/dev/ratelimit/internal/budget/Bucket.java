package dev.ratelimit.internal.budget;

/** Refills steadily, up to its capacity. */
public final class Bucket implements Limit {

    private final double capacity;
    private final double perSecond;
    private Level level;

    public Bucket(double capacity, double perSecond, Level level) {
        this.capacity = capacity;
        this.perSecond = perSecond;
        this.level = level;
    }

    @Override
    public double capacity() {
        return capacity;
    }

    @Override
    public double perSecond() {
        return perSecond;
    }

    @Override
    public double left(Moment now) {
        return Math.min(capacity, level.amount() + perSecond * Math.max(0, now.since(level.at())));
    }

    @Override
    public Moment reaches(double amount, Moment now) {
        double missing = amount - left(now);
        return missing <= ROUNDING ? now : now.orLater(level.at()).plus(missing / perSecond);
    }

    @Override
    public void take(double amount, Moment at) {
        level = new Level(left(at) - amount, at.orLater(level.at()));
    }

    @Override
    public String kind() {
        return "bucket";
    }

    @Override
    public double drySeconds(Moment now) {
        return 0;
    }

    @Override
    public boolean refillsSteadily() {
        return true;
    }
}
