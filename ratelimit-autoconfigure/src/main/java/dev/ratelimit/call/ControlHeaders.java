package dev.ratelimit.call;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.provider.Durations;
import dev.ratelimit.provider.HeaderView;
import java.util.Arrays;
import java.util.Locale;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** A call's options, as its {@code X-RateLimit-Call-*} headers give them. A bad value counts as absent. */
public final class ControlHeaders implements BiConsumer<String, String> {

    @Nullable
    Priority priority;

    /** For a reactive server, whose requests have no thread to be known by. */
    boolean inWebRequest;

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

    public ControlHeaders inWebRequest(boolean value) {
        inWebRequest = value;
        return this;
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
                priority = Arrays.stream(Priority.values())
                        .filter(each -> each.name().equalsIgnoreCase(text))
                        .findFirst()
                        .orElse(null);
            case "deadline" -> deadline = Durations.seconds(text);
            case "tenant" -> tenant = Names.clean(Names.decode(text));
            case "key" -> key = Names.decode(text);
            case "account" -> account = Names.cleanPart(Names.decode(text));
            case "fallback" -> fallback = text.equalsIgnoreCase("true");
            default -> {}
        }
    }
}
