package dev.ratelimit.budget;

/** A ceiling from the configuration: paced evenly up to a minute, and counted in fixed windows beyond. */
final class ConfiguredLimit extends Limit {

    ConfiguredLimit(Unit unit, long limit, Ceilings ceilings, double now) {
        // The numbers are in the key, so instances with different settings do not overwrite each other.
        super("configured:" + unit.ordinal() + ":" + limit + ":" + ceilings.period() + ":" + ceilings.burst(), unit, 0);
        window = ceilings.period();
        rate = (double) limit / window;
        fixed = window > 60;
        capacity = fixed ? (double) limit : Math.min((double) limit, Math.max(1, rate * ceilings.burst()));
        base = capacity;
        at = fixed ? now + window : now;
        unpublished(true);
    }

    @Override
    public Source source() {
        return Source.CONFIGURED;
    }
}
