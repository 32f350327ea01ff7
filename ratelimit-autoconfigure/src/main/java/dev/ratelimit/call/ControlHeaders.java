package dev.ratelimit.call;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.admission.Ticker;
import dev.ratelimit.provider.HeaderView;
import java.time.Duration;
import java.time.format.DateTimeParseException;
import java.util.Locale;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A call's options, as its {@code X-RateLimit-Call-*} headers give them. A bad value counts as absent. */
public final class ControlHeaders implements BiConsumer<String, String> {

    private static final Pattern DURATION = Pattern.compile("(\\d{1,12}(?:\\.\\d{1,9})?) ?(ms|s|m|h|d)?");
    private static final Map<String, Double> SECONDS =
            Map.of("ms", 0.001, "s", 1.0, "m", 60.0, "h", 3600.0, "d", 86_400.0);

    Priority priority = Priority.NORMAL;

    @Nullable
    Double deadline;

    String tenant = "";

    @Nullable
    String key;

    @Nullable
    String account;

    boolean fallback = true;

    private ControlHeaders() {}

    /** The request's headers outrank the options around it. */
    public static ControlHeaders of(HeaderView headers, CallOptions around) {
        ControlHeaders options = new ControlHeaders();
        around.headers().forEach(options);
        headers.forEach(options);
        return options;
    }

    public static boolean isControl(String name) {
        return name.length() >= CallOptions.PREFIX.length()
                && name.regionMatches(true, 0, CallOptions.PREFIX, 0, CallOptions.PREFIX.length());
    }

    @Override
    public void accept(String name, String value) {
        if (!isControl(name) || value.isBlank()) {
            return;
        }
        String text = value.strip();
        switch (name.substring(CallOptions.PREFIX.length()).toLowerCase(Locale.ROOT)) {
            case "priority" ->
                priority = text.equalsIgnoreCase("interactive")
                        ? Priority.INTERACTIVE
                        : text.equalsIgnoreCase("background") ? Priority.BACKGROUND : Priority.NORMAL;
            case "deadline" -> deadline = seconds(text);
            case "tenant" -> tenant = Names.clean(Names.decode(text));
            case "key" -> key = Names.decode(text);
            case "account" -> account = Names.cleanPart(Names.decode(text));
            case "fallback" -> fallback = text.equalsIgnoreCase("true");
            default -> {}
        }
    }

    private static @Nullable Double seconds(String text) {
        Matcher simple = DURATION.matcher(text.toLowerCase(Locale.ROOT));
        if (simple.matches()) {
            return Double.parseDouble(simple.group(1))
                    * SECONDS.getOrDefault(requireNonNullElse(simple.group(2), "s"), 1.0);
        }
        try {
            Duration duration = Duration.parse(text);
            return duration.isNegative() ? null : Ticker.seconds(duration);
        } catch (DateTimeParseException malformed) {
            return null;
        }
    }
}
