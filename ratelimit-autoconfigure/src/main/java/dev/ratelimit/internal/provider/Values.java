package dev.ratelimit.internal.provider;

import dev.ratelimit.provider.ResetFormat;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.temporal.ChronoField;
import java.util.Locale;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Parses header values. A value must match one form as a whole; anything else is absent, and nothing throws. */
final class Values {

    static final double LONGEST_WAIT_SECONDS = 31 * 86_400.0;

    private static final double LARGEST_NUMBER = 1e15;
    private static final int LONGEST_TEXT = 64;
    private static final double EPOCH_SECONDS_FROM = 1e9;
    private static final double EPOCH_MILLIS_FROM = 1e12;
    private static final DateTimeFormatter RFC_850 = new DateTimeFormatterBuilder()
            .appendPattern("dd-MMM-")
            .appendValueReduced(ChronoField.YEAR, 2, 2, 1990)
            .appendPattern(" HH:mm:ss 'GMT'")
            .toFormatter(Locale.US)
            .withZone(ZoneOffset.UTC);
    private static final DateTimeFormatter IMF =
            DateTimeFormatter.ofPattern("d MMM yyyy HH:mm:ss 'GMT'", Locale.US).withZone(ZoneOffset.UTC);
    private static final DateTimeFormatter ASCTIME =
            DateTimeFormatter.ofPattern("MMM ppd HH:mm:ss yyyy", Locale.US).withZone(ZoneOffset.UTC);

    private Values() {}

    /** A plain non-negative decimal. */
    static @Nullable Double number(@Nullable String text) {
        if (text == null) {
            return null;
        }
        String value = text.strip();
        double parsed = value.length() > LONGEST_TEXT ? Double.NaN : decimal(value, 0, value.length());
        return parsed <= LARGEST_NUMBER ? parsed : null;
    }

    /** NaN unless the range is digits with at most one point. */
    private static double decimal(String text, int from, int to) {
        double digits = 0;
        double scale = 0;
        boolean any = false;
        for (int i = from; i < to; i++) {
            char c = text.charAt(i);
            if (c >= '0' && c <= '9') {
                digits = digits * 10 + (c - '0');
                scale *= 10;
                any = true;
            } else if (c == '.' && scale == 0) {
                scale = 1;
            } else {
                return Double.NaN;
            }
        }
        return any ? digits / Math.max(1, scale) : Double.NaN;
    }

    /** An RFC 3339 instant or any of the three HTTP date forms. */
    static @Nullable Instant instant(@Nullable String text) {
        String value = text == null ? "" : text.strip();
        if (value.length() < 20 || value.length() > LONGEST_TEXT) {
            return null;
        }
        try {
            if (Character.isDigit(value.charAt(0))) {
                return value.charAt(4) == '-' ? Instant.parse(value) : null;
            }
            // The day's name adds nothing, and servers get it wrong.
            String rest = value.substring(value.indexOf(' ') + 1);
            DateTimeFormatter form = !value.contains(",") ? ASCTIME : rest.contains("-") ? RFC_850 : IMF;
            return rest.contains("+") || rest.contains(" -") ? null : form.parse(rest, Instant::from);
        } catch (DateTimeException malformed) {
            return null;
        }
    }

    static double secondsBetween(Instant from, Instant to) {
        return (double) (to.getEpochSecond() - from.getEpochSecond()) + (to.getNano() - from.getNano()) / 1e9;
    }

    /** Seconds from the response until a reset; 0 for one in the past. */
    static @Nullable Double reset(String text, ResetFormat format, Supplier<Instant> date) {
        Double number = number(text);
        Double seconds;
        if (number != null) {
            seconds = switch (format != ResetFormat.AUTO
                    ? format
                    : number >= EPOCH_MILLIS_FROM
                            ? ResetFormat.EPOCH_MILLISECONDS
                            : number >= EPOCH_SECONDS_FROM ? ResetFormat.EPOCH_SECONDS : ResetFormat.SECONDS) {
                case AUTO, SECONDS -> number;
                case MILLISECONDS -> number / 1000;
                case EPOCH_SECONDS -> number + secondsBetween(date.get(), Instant.EPOCH);
                case EPOCH_MILLISECONDS -> number / 1000 + secondsBetween(date.get(), Instant.EPOCH);
            };
        } else {
            Instant instant = text.indexOf(':') > 0 ? instant(text) : null;
            seconds =
                    instant != null ? (Double) secondsBetween(date.get(), instant) : Durations.withUnits(text.strip());
        }
        return seconds == null || seconds > LONGEST_WAIT_SECONDS ? null : Math.max(0, seconds);
    }

    /** A wait that is worth obeying, or null. */
    static @Nullable Double hint(@Nullable Double seconds) {
        return seconds != null && seconds > 0 && seconds <= LONGEST_WAIT_SECONDS ? seconds : null;
    }
}
