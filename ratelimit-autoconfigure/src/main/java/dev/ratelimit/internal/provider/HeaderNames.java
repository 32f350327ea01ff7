package dev.ratelimit.internal.provider;

import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.provider.LimitHeaders;
import dev.ratelimit.provider.ProviderType;
import dev.ratelimit.provider.ResetFormat;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Works out from a header's name which dimension it reports, and which field of it. */
final class HeaderNames {

    enum Field {
        LIMIT,
        REMAINING,
        RESET,
        PERIOD,
        IETF_STATE,
        IETF_POLICY,
        OTHER
    }

    /**
     * What the names of a dimension's headers settle; null where the values or the provider must.
     *
     * @param bare whether the names have no unit, as GitHub's and the IETF's
     */
    record Dimension(
            String name,
            Unit unit,
            @Nullable Double window,
            Reading.@Nullable Refill refill,
            ResetFormat format,
            boolean bare,
            double rounding) {

        Dimension named(String other) {
            return new Dimension(other, unit, window, refill, format, bare, rounding);
        }
    }

    /** {@code relayed} tells that a gateway passes it on from the provider behind it. */
    record Meaning(Field field, Dimension dimension, boolean relayed) {

        Meaning(Field field, Dimension dimension) {
            this(field, dimension, false);
        }
    }

    static final Dimension BARE = new Dimension("", Unit.REQUESTS, null, null, ResetFormat.AUTO, true, 0);

    private static final Meaning NOTHING = new Meaning(Field.OTHER, BARE);
    private static final int MOST_NAMES = 512;
    private static final Pattern FIELD_FIRST =
            Pattern.compile("(?:x-)?rate-?limit-(limit|remaining|reset|renewalperiod)(?:-([a-z0-9_-]{1,40}))?");

    private static final Pattern FIELD_LAST =
            Pattern.compile("anthropic-(?:ratelimit-|(?=fast-))([a-z-]{1,40})-(limit|remaining|reset)");

    /** LiteLLM's, for a key, a team or a key's model. */
    private static final Pattern OWNED =
            Pattern.compile("x-ratelimit-([a-z_]{1,30})-(limit|remaining|reset)-(requests|tokens)");

    private static final Pattern RELAYED = Pattern.compile("[\\w-]{1,40}?[_-]((?:x|anthropic)-ratelimit-.*)");
    private static final Pattern WINDOW =
            Pattern.compile("(?:^|-)(?:(\\d{1,4})-)?(second|minute|hour|day|week|month)$");
    /** Anthropic rounds remaining tokens to the nearest thousand. */
    private static final double HALF_A_THOUSAND = 500;

    private static final List<LimitHeaders> SHARED = List.of(
            new LimitHeaders(
                    Unit.REQUESTS,
                    Duration.ofMinutes(1),
                    Reading.Refill.SLIDING,
                    "x-trial-endpoint-call-limit",
                    "x-trial-endpoint-call-remaining",
                    null,
                    ResetFormat.AUTO),
            new LimitHeaders(
                    Unit.REQUESTS,
                    Duration.ofDays(30),
                    Reading.Refill.FIXED,
                    "x-endpoint-monthly-call-limit",
                    "x-endpoint-monthly-call-remaining",
                    null,
                    ResetFormat.AUTO));

    private final Map<String, Meaning> declared = new HashMap<>();
    private final Map<String, Meaning> seen = new ConcurrentHashMap<>();

    HeaderNames(ProviderType type) {
        SHARED.forEach(this::declare);
        type.limits().forEach(this::declare);
        declared.put("ratelimit", new Meaning(Field.IETF_STATE, BARE));
        declared.put("ratelimit-policy", new Meaning(Field.IETF_POLICY, BARE));
    }

    private void declare(LimitHeaders headers) {
        Dimension dimension = new Dimension(
                headers.remaining().toLowerCase(Locale.ROOT),
                headers.unit(),
                headers.window().toMillis() / 1000.0,
                headers.refill(),
                headers.resetFormat(),
                false,
                0);
        BiConsumer<@Nullable String, Field> put = (name, field) -> {
            if (name != null) {
                declared.put(name.toLowerCase(Locale.ROOT), new Meaning(field, dimension));
            }
        };
        put.accept(headers.limit(), Field.LIMIT);
        put.accept(headers.remaining(), Field.REMAINING);
        put.accept(headers.reset(), Field.RESET);
    }

    Meaning meaning(String name) {
        Meaning meaning = seen.get(name);
        if (meaning == null) {
            meaning = parse(name.toLowerCase(Locale.ROOT));
            if (seen.size() < MOST_NAMES && name.length() < 100) {
                seen.put(name, meaning);
            }
        }
        return meaning;
    }

    private Meaning parse(String name) {
        Meaning known = declared.get(name);
        if (known != null) {
            return known;
        }
        Matcher first = FIELD_FIRST.matcher(name);
        if (first.matches()) {
            return first.group(2) == null
                    ? new Meaning(field(first.group(1)), BARE)
                    : named(field(first.group(1)), first.group(2), false);
        }
        Matcher owned = OWNED.matcher(name);
        if (owned.matches()) {
            return named(
                    field(owned.group(2)), owned.group(3) + "-" + owned.group(1).replace('_', '-'), false);
        }
        Matcher relayed = RELAYED.matcher(name);
        if (relayed.matches()) {
            Meaning plain = parse(relayed.group(1));
            return new Meaning(plain.field, plain.dimension, true);
        }
        Matcher last = FIELD_LAST.matcher(name);
        return last.matches() ? named(field(last.group(2)), last.group(1), true) : NOTHING;
    }

    private static Field field(String word) {
        return word.equals("renewalperiod") ? Field.PERIOD : Field.valueOf(word.toUpperCase(Locale.ROOT));
    }

    private static Meaning named(Field field, String suffix, boolean anthropic) {
        Matcher window = WINDOW.matcher(suffix);
        boolean windowed = window.find();
        Unit unit = suffix.contains("token")
                ? tokenUnit(suffix)
                : suffix.startsWith("req") || (windowed && window.start() == 0) ? Unit.REQUESTS : null;
        if (unit == null) {
            // Images, audio seconds or pages: no call is costed in those.
            return NOTHING;
        }
        if (anthropic) {
            return new Meaning(
                    field,
                    new Dimension(
                            suffix,
                            unit,
                            60.0,
                            Reading.Refill.CONTINUOUS,
                            ResetFormat.AUTO,
                            false,
                            unit == Unit.REQUESTS ? 0 : HALF_A_THOUSAND));
        }
        Double seconds = windowed
                ? (Double) (Durations.secondsPer(window.group(2))
                        * (window.group(1) == null ? 1 : Math.max(1, Integer.parseInt(window.group(1)))))
                : null;
        return new Meaning(field, new Dimension(suffix, unit, seconds, null, ResetFormat.AUTO, false, 0));
    }

    private static Unit tokenUnit(String suffix) {
        if (suffix.contains("input") || suffix.contains("prompt")) {
            return Unit.INPUT_TOKENS;
        }
        return suffix.contains("output") || suffix.contains("generated") ? Unit.OUTPUT_TOKENS : Unit.TOKENS;
    }
}
