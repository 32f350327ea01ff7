package dev.ratelimit;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.micrometer.context.ThreadLocalAccessor;
import java.net.URLEncoder;
import java.time.Duration;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Options for one call. They travel as request headers, which are removed before sending; where a client has no
 * headers per call, through {@link #apply} or in the Reactor context under this class. Immutable.
 */
public final class CallOptions {

    /** What every control header starts with. */
    public static final String PREFIX = "X-RateLimit-Call-";

    private static final CallOptions DEFAULTS = new CallOptions(Map.of(), null);
    private static final String KEY = PREFIX + "Key";
    private static final String ITEM = PREFIX + "Item";
    private static final String TENANT = PREFIX + "Tenant";

    private static final ThreadLocal<@Nullable CallOptions> CURRENT = new ThreadLocal<>();

    private final Map<String, String> headers;

    private final @Nullable Consumer<RateLimitListener.Wait> waitCallback;

    private CallOptions(Map<String, String> headers, @Nullable Consumer<RateLimitListener.Wait> waitCallback) {
        this.headers = headers;
        this.waitCallback = waitCallback;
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

    /** Tenants that share a key take turns within a priority, and each may have caps. Null names none. */
    public CallOptions tenant(@Nullable String tenant) {
        return tenant == null ? this : with("Tenant", URLEncoder.encode(tenant, UTF_8));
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

    /** Hears how long the call is expected to wait, and again whenever that moves. It must not block. */
    public CallOptions onWait(Consumer<RateLimitListener.Wait> callback) {
        return new CallOptions(headers, callback);
    }

    /** What {@link #onWait} has set. */
    public @Nullable Consumer<RateLimitListener.Wait> waitCallback() {
        return waitCallback;
    }

    /** These options, and the others' where these say nothing. */
    public CallOptions over(CallOptions others) {
        if (this == DEFAULTS || others == DEFAULTS) {
            return this == DEFAULTS ? others : this;
        }
        Map<String, String> both = new HashMap<>(others.headers);
        both.putAll(headers);
        return new CallOptions(Map.copyOf(both), waitCallback != null ? waitCallback : others.waitCallback);
    }

    /** For work that fans out, whose calls would replace each other if they shared a key. */
    public CallOptions withoutKey() {
        if (!headers.containsKey(KEY)) {
            return this;
        }
        Map<String, String> rest = new HashMap<>(headers);
        rest.remove(KEY);
        return new CallOptions(Map.copyOf(rest), waitCallback);
    }

    /** Marks calls as made for one item of a batch. {@link Batches} sets this. */
    public CallOptions partOf(String item) {
        return with("Item", item);
    }

    /** What the later steps of a reactive chain keep: the tenant, and within a batch's item all but the key. */
    public CallOptions inherited() {
        String tenant = headers.get(TENANT);
        return headers.containsKey(ITEM)
                ? withoutKey()
                : tenant == null ? DEFAULTS : new CallOptions(Map.of(TENANT, tenant), null);
    }

    /** These options as request headers. A wait callback is not among them. */
    public Map<String, String> headers() {
        return headers;
    }

    /** Runs code whose calls get these options, over any that are in place and under the calls' own headers. */
    public <T> T apply(Supplier<T> code) {
        CallOptions outer = CURRENT.get();
        CURRENT.set(over(current()));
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
        return new CallOptions(Map.copyOf(changed), waitCallback);
    }

    /** Lets Micrometer's context propagation take the options to other threads. It registers itself. */
    public static final class Accessor implements ThreadLocalAccessor<CallOptions> {

        @Override
        public Object key() {
            return CallOptions.class;
        }

        @Override
        public @Nullable CallOptions getValue() {
            CallOptions options = current();
            return options == DEFAULTS ? null : options.withoutKey();
        }

        @Override
        public void setValue(CallOptions options) {
            CURRENT.set(options);
        }

        @Override
        public void setValue() {
            CURRENT.set(null);
        }
    }
}
