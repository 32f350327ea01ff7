package dev.ratelimit.internal.provider;

import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Reads a length of time, as providers and people write it. Anything else is absent, and nothing throws. */
public final class Durations {

    private static final int LONGEST_TEXT = 64;
    private static final double LONGEST_SECONDS = 1e15;

    private Durations() {}

    /** For what a person types: also a bare number of seconds, and ISO 8601. */
    public static @Nullable Double seconds(String text) {
        Double plain = Values.number(text);
        Double seconds = plain != null ? plain : withUnits(text.toLowerCase(Locale.ROOT));
        try {
            Duration iso = seconds != null ? null : Duration.parse(text.strip());
            return iso == null ? seconds : iso.isNegative() ? null : (Double) (iso.getSeconds() + iso.getNano() / 1e9);
        } catch (DateTimeParseException malformed) {
            return null;
        }
    }

    /** Seconds in a duration such as {@code 2m1.016s}, {@code 7.2ms} or {@code 3 minutes}. */
    static @Nullable Double withUnits(String text) {
        double total = 0;
        int i = 0;
        while (i < text.length() && text.length() <= LONGEST_TEXT) {
            int numberStart = i;
            while (i < text.length() && !Character.isLetter(text.charAt(i))) {
                i++;
            }
            int unitStart = i;
            while (i < text.length() && Character.isLetter(text.charAt(i))) {
                i++;
            }
            total += requireNonNullElse(Values.number(text.substring(numberStart, unitStart)), Double.NaN)
                    * secondsPer(text.substring(unitStart, i));
        }
        return i > 0 && total <= LONGEST_SECONDS ? total : null;
    }

    /** NaN for a word that is no unit of time. */
    static double secondsPer(String unit) {
        return switch (unit) {
            case "ns" -> 1e-9;
            case "us", "µs" -> 1e-6;
            case "ms", "millisecond", "milliseconds" -> 1e-3;
            case "s", "sec", "secs", "second", "seconds" -> 1;
            case "m", "min", "mins", "minute", "minutes" -> 60;
            case "h", "hour", "hours" -> 3600;
            case "d", "day", "days" -> 86_400;
            case "week" -> 7 * 86_400;
            case "month" -> 30 * 86_400;
            default -> Double.NaN;
        };
    }
}
