package dev.ratelimit.internal.provider;

import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Unit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The {@code RateLimit} and {@code RateLimit-Policy} fields, in the syntax of every draft. */
final class IetfFields {

    private static final int LONGEST_FIELD = 2048;

    private record Item(String value, Map<String, String> parameters) {
        @Nullable
        Double number(String... names) {
            return Arrays.stream(names)
                    .map(parameters::get)
                    .map(Values::number)
                    .filter(Objects::nonNull)
                    .findFirst()
                    .orElse(null);
        }
    }

    private IetfFields() {}

    /** Drafts 7 and later. */
    static List<Reading> read(String state, String policy) {
        List<Item> items = items(state);
        Map<String, String> dictionary = new HashMap<>();
        items.forEach(item -> putPair(dictionary, item.value));
        List<Reading> readings = new ArrayList<>();
        if (dictionary.containsKey("remaining")) {
            Double limit = Values.number(dictionary.get("limit"));
            add(
                    readings,
                    "",
                    windowOf(limit, policy),
                    limit,
                    Values.number(dictionary.get("remaining")),
                    Values.number(dictionary.get("reset")));
            return readings;
        }
        List<Item> policies = items(policy);
        for (Item item : items) {
            Item terms = policies.stream()
                    .filter(other -> other.value.equals(item.value))
                    .findFirst()
                    .orElse(new Item("", Map.of()));
            if (terms.parameters.getOrDefault("qu", "requests").startsWith("request")) {
                // The name is the server's text and ends up in keys and tags, so only its hash is kept.
                add(
                        readings,
                        Integer.toHexString(item.value.hashCode()),
                        terms.number("w"),
                        terms.number("q"),
                        item.number("r", "a"),
                        item.number("t", "w"));
            }
        }
        return readings;
    }

    private static void add(
            List<Reading> readings,
            String name,
            @Nullable Double window,
            @Nullable Double limit,
            @Nullable Double remaining,
            @Nullable Double reset) {
        if (remaining != null && (limit == null || limit >= 1)) {
            readings.add(new Reading(
                    name,
                    Unit.REQUESTS,
                    Reading.Refill.FIXED,
                    Values.hint(window),
                    limit,
                    Math.floor(remaining),
                    reset == null || reset > Values.LONGEST_WAIT_SECONDS ? null : reset,
                    0,
                    true));
        }
    }

    static @Nullable Integer slots(String policies) {
        return items(policies).stream()
                .filter(item -> "concurrent-requests".equals(item.parameters.get("qu")))
                .map(item -> item.number("q"))
                .filter(quota -> quota != null && quota >= 1)
                .map(Double::intValue)
                .min(Comparator.naturalOrder())
                .orElse(null);
    }

    /** A partition key may name a user, so only a digest is kept. Empty if there is none. */
    static String partition(String state) {
        String keys = items(state).stream()
                .map(item -> item.parameters.getOrDefault("pk", ""))
                .collect(Collectors.joining());
        return keys.isEmpty() ? "" : Credentials.digest(keys);
    }

    /** The window of the policy, such as {@code 100;w=10}, that has this limit. */
    static @Nullable Double windowOf(@Nullable Double limit, String policies) {
        return items(policies).stream()
                .filter(item -> limit != null && limit.equals(Values.number(item.value)))
                .map(item -> Values.hint(item.number("w", "window")))
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    private static List<Item> items(String field) {
        List<Item> items = new ArrayList<>();
        for (String member : split(field.length() > LONGEST_FIELD ? "" : field, ',')) {
            List<String> parts = split(member, ';');
            Map<String, String> parameters = new HashMap<>();
            parts.subList(1, parts.size()).forEach(part -> putPair(parameters, part));
            items.add(new Item(parts.get(0).replace("\"", ""), parameters));
        }
        return items;
    }

    private static void putPair(Map<String, String> pairs, String text) {
        int equals = text.indexOf('=');
        if (equals > 0) {
            pairs.put(
                    text.substring(0, equals).strip(),
                    text.substring(equals + 1).replace("\"", ""));
        }
    }

    private static List<String> split(String text, char separator) {
        List<String> parts = new ArrayList<>();
        boolean quoted = false;
        int start = 0;
        for (int i = 0; i < text.length(); i++) {
            quoted ^= text.charAt(i) == '"';
            if (text.charAt(i) == separator && !quoted) {
                parts.add(text.substring(start, i).strip());
                start = i + 1;
            }
        }
        parts.add(text.substring(start).strip());
        return parts;
    }
}
