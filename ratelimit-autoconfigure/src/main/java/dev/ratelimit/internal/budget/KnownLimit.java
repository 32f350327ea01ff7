package dev.ratelimit.internal.budget;

import dev.ratelimit.budget.Unit;
import java.util.Locale;

/**
 * A limit with what it counts and how well it is known.
 *
 * @param key tells it from the budget's other limits, here and in a store
 * @param windowSeconds the period that people would state it for
 * @param margin what only chat may take, because our count may be off by that much
 * @param unseen what others may have taken since our last news; a long queue leaves it too
 * @param knownAt the time of the evidence behind it
 * @param firm whether it is certain enough to fail a call on
 * @param settles whether a call's estimate is replaced by its real usage
 */
public record KnownLimit(
        String key,
        Unit unit,
        Source source,
        Limit limit,
        double windowSeconds,
        double margin,
        double unseen,
        Moment knownAt,
        boolean firm,
        boolean settles) {

    /** Where a limit came from. */
    public enum Source {
        HEADER,
        CONFIGURED,
        LEARNED
    }

    /** Up to this period a ceiling is paced evenly. A longer one is a fixed window. */
    private static final double LONGEST_PACED_SECONDS = 60;

    /** Ends the key of a ceiling over a further period. */
    static final String FURTHER = ":also";

    static KnownLimit configured(Unit unit, long amount, Ceilings ceilings, String suffix, Moment now) {
        double period = ceilings.period();
        double burst = Math.min((double) amount, Math.max(1, amount / period * ceilings.burst()));
        Limit limit = period > LONGEST_PACED_SECONDS
                ? new FixedWindow((double) amount, period, (double) amount, now.plus(period))
                : new Bucket(burst, amount / period, new Level(burst, now));
        // The numbers are in the key, so instances with different settings do not overwrite each other.
        String key = "configured:" + unit.ordinal() + ":" + amount + ":" + period + ":" + ceilings.burst() + suffix;
        return new KnownLimit(
                key, unit, Source.CONFIGURED, limit, period, 0, 0, Moment.LONG_AGO, true, unit == Unit.TOKENS);
    }

    /** Whether the provider has laid it down, in headers or by refusing. */
    public boolean isProviders() {
        return source == Source.HEADER || source == Source.LEARNED;
    }

    /** Whether it counts over more than a minute, so that nobody would wait for it once it is spent. */
    public boolean isLong() {
        return windowSeconds > LONGEST_PACED_SECONDS;
    }

    public double perWindow() {
        return source == Source.HEADER ? limit.capacity() : limit.perSecond() * windowSeconds;
    }

    /** Its name for people: {@code requests}, {@code input-tokens}, {@code learned-requests}. */
    public String label() {
        String header = source == Source.HEADER ? key.split(":", 3)[2].replace(':', '-') : "";
        return switch (source) {
            case CONFIGURED ->
                "configured-" + label(unit) + (key.endsWith(FURTHER) ? "-" + Math.round(windowSeconds) + "s" : "");
            case LEARNED -> "learned-" + label(unit);
            case HEADER ->
                header.contains("req") || header.contains("token")
                        ? header
                        : header.isEmpty() ? label(unit) : label(unit) + "-" + header;
        };
    }

    public static String label(Unit unit) {
        return unit.name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
}
