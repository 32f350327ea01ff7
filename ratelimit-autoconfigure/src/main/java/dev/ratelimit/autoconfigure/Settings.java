package dev.ratelimit.autoconfigure;

import static dev.ratelimit.autoconfigure.Checks.positive;
import static dev.ratelimit.autoconfigure.Checks.require;
import static dev.ratelimit.autoconfigure.Checks.seconds;
import static dev.ratelimit.autoconfigure.Checks.secondsOrZero;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.internal.admission.AdmissionSettings;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.call.CallSettings;
import dev.ratelimit.internal.call.FallbackRule;
import dev.ratelimit.internal.call.Mode;
import dev.ratelimit.internal.call.Modes;
import dev.ratelimit.internal.call.Names;
import dev.ratelimit.internal.call.Pricing;
import dev.ratelimit.internal.redis.RedisSettings;
import dev.ratelimit.internal.retry.RetrySettings;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.boot.thread.Threading;
import org.springframework.core.env.Environment;
import org.springframework.retry.RetryPolicy;
import org.springframework.retry.backoff.SleepingBackOffPolicy;
import org.springframework.util.ClassUtils;
import org.springframework.util.unit.DataSize;

/** The properties, checked and joined with what the application has: its heap, request threads and time to shut down. */
final class Settings {

    /** A scope with its limits and its recent attempts. */
    private static final int SCOPE_BYTES = 4096;

    /** An idle tenant with its plan and its counts. */
    private static final int TENANT_BYTES = 1024;

    private static final int MOST_TENANTS = 10_000_000;
    private static final int MOST_SCOPES = 50_000;

    /** Both Tomcat's and Jetty's. */
    private static final int USUAL_REQUEST_THREADS = 200;

    private static final int TOMCAT_CONNECTIONS = 8192;
    private static final String TOMCAT = "org.springframework.boot.tomcat.TomcatWebServer";
    private static final String JETTY = "org.springframework.boot.jetty.JettyWebServer";

    final RateLimitProperties properties;
    private final Environment environment;
    private final long heap = Runtime.getRuntime().maxMemory();

    Settings(Environment environment) {
        this.properties = PropertyBinding.bind(environment);
        this.environment = environment;
    }

    AdmissionSettings admission() {
        RateLimitProperties.Queue queue = properties.queue();
        require(
                queue.backgroundShare() > 0 && queue.backgroundShare() <= 1,
                "queue.background-share",
                "it must be above 0 and at most 1");

        return new AdmissionSettings(
                positive(queue.maxCalls(), "queue.max-calls"),
                queue.maxBytes() == null
                        ? Long.MAX_VALUE
                        : positive(queue.maxBytes().toBytes(), "queue.max-bytes"),
                heap / 3,
                queue.maxScopes() == null
                        ? (int) Math.min(MOST_SCOPES, heap / 10 / SCOPE_BYTES)
                        : positive(queue.maxScopes(), "queue.max-scopes"),
                mostTenants(),
                queue.maxPerHost() == null ? Integer.MAX_VALUE : positive(queue.maxPerHost(), "queue.max-per-host"),
                queue.backgroundShare(),
                seconds(queue.idleTimeout(), "queue.idle-timeout"),
                seconds(properties.deadline().normalStall(), "deadline.normal-stall"),
                seconds(properties.deadline().backgroundStall(), "deadline.background-stall"),
                properties.timeZone());
    }

    int meteredScopes() {
        require(properties.metrics().maxScopes() >= 0, "metrics.max-scopes", "it must not be negative");
        return properties.metrics().maxScopes();
    }

    private int mostTenants() {
        return (int) Math.min(MOST_TENANTS, heap / 2 / TENANT_BYTES);
    }

    /** Half of what the server can serve at once. Virtual threads lift Tomcat's bound on threads, but not Jetty's. */
    private int waitingRequestThreads() {
        Binder binder = Binder.get(environment);
        boolean jetty = (!ClassUtils.isPresent(TOMCAT, null) && ClassUtils.isPresent(JETTY, null))
                || binder.bind("server.jetty.threads.max", Integer.class).isBound();
        String server = jetty ? "server.jetty." : "server.tomcat.";
        int threads = !jetty && Threading.VIRTUAL.isActive(environment)
                ? Integer.MAX_VALUE
                : binder.bind(server + "threads.max", Integer.class).orElse(USUAL_REQUEST_THREADS);
        int connections =
                binder.bind(server + "max-connections", Integer.class).orElse(jetty ? -1 : TOMCAT_CONNECTIONS);
        // Both servers take a negative number for no bound.
        return Math.max(1, (connections > 0 ? Math.min(threads, connections) : threads) / 2);
    }

    /** How long Boot lets the web server finish its requests. */
    double shutdownSeconds() {
        return Ticker.seconds(DurationStyle.detectAndParse(
                environment.getProperty("spring.lifecycle.timeout-per-shutdown-phase", "30s")));
    }

    CallSettings calls(
            List<FallbackRule> fallbacks, @Nullable RetryPolicy policy, @Nullable SleepingBackOffPolicy<?> backOff) {
        RateLimitProperties.Retry retry = properties.retry();
        require(retry.multiplier() >= 1, "retry.multiplier", "it must be at least 1");
        require(
                seconds(retry.maxBackoff(), "retry.max-backoff")
                        >= seconds(retry.initialBackoff(), "retry.initial-backoff"),
                "retry.max-backoff",
                "it must not be below ratelimit.retry.initial-backoff");
        secondsOrZero(retry.rateWindow(), "retry.rate-window");
        long holdBytes = properties.streams().holdBytes().toBytes();
        require(
                holdBytes > 0 && holdBytes <= DataSize.ofMegabytes(16).toBytes(),
                "streams.hold-bytes",
                "it must be between 1B and 16MB");
        Caps caps = new Caps(properties);
        return new CallSettings(
                new RetrySettings(
                        positive(retry.maxAttempts(), "retry.max-attempts"),
                        retry.initialBackoff(),
                        retry.multiplier(),
                        retry.maxBackoff(),
                        retry.rateWindow(),
                        policy,
                        backOff),
                seconds(properties.deadline().interactive(), "deadline.interactive"),
                seconds(properties.deadline().other(), "deadline.other"),
                secondsOrZero(properties.streams().holdTime(), "streams.hold-time"),
                (int) holdBytes,
                waitingRequestThreads(),
                fallbacks,
                modes(),
                caps.tenants(mostTenants()),
                new Pricing(caps.prices()));
    }

    private Modes modes() {
        Map<String, Mode> own = new HashMap<>();
        properties.providers().forEach((name, provider) -> own.compute(name, (key, none) -> provider.mode()));
        return new Modes(properties.mode(), own);
    }

    RedisSettings redis() {
        RateLimitProperties.Redis redis = properties.redis();
        String prefix = requireNonNullElse(redis.prefix(), "ratelimit");
        String application =
                environment.getProperty("spring.application.name", "").strip();
        require(
                prefix.matches("[^{}\\s]{1,100}"),
                "redis.prefix",
                "it must be 1 to 100 characters, with no braces or spaces");
        require(
                seconds(redis.lease(), "redis.lease") >= 2 * seconds(redis.timeout(), "redis.timeout"),
                "redis.lease",
                "it must be at least twice ratelimit.redis.timeout");
        return new RedisSettings(
                prefix,
                redis.prefix() != null || application.isEmpty() ? "" : Names.cleanPart(application),
                Ticker.seconds(redis.timeout()),
                Ticker.seconds(redis.lease()),
                positive(redis.expectedInstances(), "redis.expected-instances"));
    }
}
