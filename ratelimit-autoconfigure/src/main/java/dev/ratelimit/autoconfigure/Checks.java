package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.call.Names;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Stops start-up on an impossible value, naming the property. The value is left out: it may be a secret. */
final class Checks {

    private static final Duration LONGEST = Duration.ofDays(366);

    private Checks() {}

    static void require(boolean holds, String property, String reason) {
        if (!holds) {
            throw invalid(property, reason);
        }
    }

    static IllegalArgumentException invalid(String property, String reason) {
        return new IllegalArgumentException("Invalid property 'ratelimit." + property + "': " + reason);
    }

    static String text(@Nullable String value, String property) {
        if (value == null || value.isBlank()) {
            throw invalid(property, "it is required");
        }
        require(!value.contains("${"), property, "it holds a placeholder that has no value");
        return value.strip();
    }

    static String name(@Nullable String value, String property) {
        String name = text(value, property);
        require(
                Names.cleanPart(name).equals(name),
                property,
                "a name may hold the letters a to z, digits and . _ - : @ + only");
        return name;
    }

    /** Neither a name nor a value is printed: if the space after a colon is forgotten, the name holds the secret. */
    static Map<String, String> headers(Map<String, String> headers, String property) {
        Map<String, String> checked = new LinkedHashMap<>();
        headers.forEach((name, value) -> {
            require(
                    name.matches("(?i)(?!host$|content-length$|transfer-encoding$)[\\w-]+")
                            && text(value, property).matches("[ -~]+"),
                    property,
                    "each needs a header's name, and a value of one line");
            checked.put(name, value.strip());
        });
        return Map.copyOf(checked);
    }

    static String accountName(@Nullable String value, String property) {
        String name = text(value, property);
        require(
                name.matches("[\\p{L}\\p{M}\\p{N} ._:@+-]{1,160}"),
                property,
                "it may hold up to 160 letters, digits, spaces and . _ - : @ + only");
        return name;
    }

    static <T extends Number> T positive(T value, String property) {
        require(value.doubleValue() > 0 && Double.isFinite(value.doubleValue()), property, "it must be above 0");
        return value;
    }

    static double seconds(Duration value, String property) {
        require(value.compareTo(Duration.ofMillis(1)) >= 0, property, "it must be at least 1ms");
        return secondsOrZero(value, property);
    }

    static double secondsOrZero(Duration value, String property) {
        require(!value.isNegative() && value.compareTo(LONGEST) <= 0, property, "it must be between 0 and a year");
        return Ticker.seconds(value);
    }

    /** Converts a list, giving each item its own property name. */
    static <T, R> List<R> each(List<T> items, String property, BiFunction<T, String, R> convert) {
        return IntStream.range(0, items.size())
                .mapToObj(i -> convert.apply(items.get(i), property + "[" + i + "]"))
                .toList();
    }
}
