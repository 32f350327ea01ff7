package dev.ratelimit.internal.call;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.Scope;
import dev.ratelimit.internal.provider.Durations;
import dev.ratelimit.internal.provider.HeaderView;
import java.util.Arrays;
import java.util.Locale;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A call's options, as its {@code X-RateLimit-Call-*} headers give them. A bad value counts as absent. */
public final class ControlHeaders implements BiConsumer<String, String> {

    @Nullable
    Priority priority;

    boolean inWebRequest;
    boolean inTransaction;

    @Nullable
    Scope within;

    @Nullable
    Consumer<RateLimitListener.Wait> waitCallback;

    @Nullable
    Double deadline;

    String tenant = "";

    /** As the caller wrote it, for the caller's own listeners. */
    @Nullable
    String tenantText;

    @Nullable
    String key;

    @Nullable
    String account;

    @Nullable
    String item;

    /** The caller's observation, for a request that a library sends from a thread of its own. */
    @Nullable
    Object parent;

    boolean fallback = true;

    private ControlHeaders() {}

    /** The request's headers outrank the options around it, but for the tenant: that header may have been relayed from outside. */
    static ControlHeaders of(HeaderView headers, CallContext around) {
        ControlHeaders options = new ControlHeaders();
        around.options().headers().forEach(options);
        boolean hasTenant = options.tenantText != null;
        headers.forEach((name, value) -> {
            if (!hasTenant || !name.equalsIgnoreCase(CallOptions.PREFIX + "Tenant")) {
                options.accept(name, value);
            }
        });
        options.waitCallback = around.options().waitCallback();
        options.inWebRequest = around.request() != null && around.request().isOpen();
        options.inTransaction = around.transaction();
        options.within = around.within();
        return options;
    }

    /** Someone is waiting for a web request's answer, so its unmarked calls go first. They keep a normal call's deadlines. */
    Priority rank() {
        return priority != null ? priority : inWebRequest ? Priority.INTERACTIVE : Priority.NORMAL;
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
            case "tenant" -> {
                tenantText = Names.decode(text);
                tenant = Names.tenant(tenantText);
            }
            case "key" -> key = Names.decode(text);
            case "account" -> account = Names.cleanPart(Names.decode(text));
            case "item" -> item = text;
            case "fallback" -> fallback = text.equalsIgnoreCase("true");
            default -> {}
        }
    }
}
