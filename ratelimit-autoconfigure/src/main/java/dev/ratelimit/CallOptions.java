package dev.ratelimit;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import java.net.URLEncoder;
import java.time.Duration;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Options for one call. They travel as request headers, which are removed before sending; where a client has no
 * headers per call, through {@link #apply} or in the Reactor context under this class. Immutable.
 */
public final class CallOptions {

    /** What every control header starts with. */
    public static final String PREFIX = "X-RateLimit-Call-";

    private static final CallOptions DEFAULTS = new CallOptions(Map.of());

    private static final ThreadLocal<@Nullable CallOptions> CURRENT = new ThreadLocal<>();

    private final Map<String, String> headers;

    private CallOptions(Map<String, String> headers) {
        this.headers = headers;
    }

    /** Normal priority and the configured deadline. */
    public static CallOptions defaults() {
        return DEFAULTS;
    }

    /** Options with this priority. */
    public static CallOptions of(Priority priority) {
        return DEFAULTS.with("Priority", priority.name().toLowerCase(Locale.ROOT));
    }

    /** Bounds queueing and all retries. It never cuts an answer in progress. */
    public CallOptions deadline(Duration deadline) {
        if (deadline.isNegative()) {
            throw new IllegalArgumentException("The deadline is negative: " + deadline);
        }
        return with("Deadline", deadline.toMillis() + "ms");
    }

    /** Tenants that share a key take turns within a priority. */
    public CallOptions tenant(String tenant) {
        return with("Tenant", URLEncoder.encode(tenant, UTF_8));
    }

    /** A newer call of the same tenant with this key replaces this one while it waits. */
    public CallOptions key(String key) {
        return with("Key", URLEncoder.encode(key, UTF_8));
    }

    /** Names the account, for a credential that is short-lived or attached later. */
    public CallOptions account(String account) {
        return with("Account", URLEncoder.encode(account, UTF_8));
    }

    /** Keeps this call away from every alternative. */
    public CallOptions noFallback() {
        return with("Fallback", "false");
    }

    /** These options as request headers. */
    public Map<String, String> headers() {
        return headers;
    }

    /** Runs code whose calls on this thread get these options, unless their headers say otherwise. */
    public <T> T apply(Supplier<T> code) {
        CallOptions outer = CURRENT.get();
        CURRENT.set(this);
        try {
            return code.get();
        } finally {
            CURRENT.set(outer);
        }
    }

    /** The options that {@link #apply} has put on this thread, or the defaults. */
    public static CallOptions current() {
        return requireNonNullElse(CURRENT.get(), DEFAULTS);
    }

    private CallOptions with(String name, String value) {
        Map<String, String> changed = new HashMap<>(headers);
        changed.put(PREFIX + name, value);
        return new CallOptions(Map.copyOf(changed));
    }
}
