package dev.ratelimit.autoconfigure;

import static java.time.temporal.ChronoUnit.SECONDS;

import dev.ratelimit.internal.call.Mode;
import java.time.Duration;
import java.time.ZoneId;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.NestedConfigurationProperty;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.boot.convert.DurationUnit;
import org.springframework.util.unit.DataSize;

/**
 * Everything under {@code ratelimit}. {@link PropertyBinding} reads it.
 *
 * @param enabled Whether calls are paced and retried at all. If not, the beans remain and only remove control headers.
 * @param mode Whether the starter acts (enforce), or only learns and meters (observe).
 * @param store Where budgets are kept: in this process, or in Redis for several instances.
 * @param restClient Whether Boot's RestClient builder is covered.
 * @param problemDetails Whether a controller that fails on a local refusal answers with a 429 or 503 ProblemDetail.
 * @param providers Providers by name. Public hosts need no entry.
 * @param timeZone Where the days, weeks and months of caps begin.
 * @param prices What a million tokens of each model cost.
 * @param tenants Tenants with caps of their own, which replace those of per-tenant.
 * @param fallbacks Rules that allow a call to go to another provider entry.
 */
@ConfigurationProperties("ratelimit")
record RateLimitProperties(
        @DefaultValue("true") boolean enabled,
        @DefaultValue("enforce") Mode mode,
        @DefaultValue("memory") Store store,
        @DefaultValue("true") boolean restClient,
        @DefaultValue("false") boolean problemDetails,
        @DefaultValue Retry retry,
        @DefaultValue Deadline deadline,
        @DefaultValue Queue queue,
        @DefaultValue Streams streams,
        @DefaultValue Metrics metrics,
        @DefaultValue Redis redis,
        @DefaultValue Map<String, ProviderProperties> providers,
        @DefaultValue List<FallbackProperties> fallbacks,
        @DefaultValue("UTC") ZoneId timeZone,
        @DefaultValue List<CapProperties.ModelPrice> prices,
        @DefaultValue @NestedConfigurationProperty CapProperties limits,
        @DefaultValue @NestedConfigurationProperty CapProperties perTenant,
        @DefaultValue List<Tenant> tenants) {

    /**
     * A tenant with caps of its own.
     *
     * @param name As its calls give it.
     */
    record Tenant(@Nullable String name, @DefaultValue CapProperties limits) {}

    /** Where budgets are kept. */
    enum Store {
        MEMORY,
        REDIS
    }

    /**
     * The retry policy.
     *
     * @param maxAttempts Attempts in all, the first included.
     * @param initialBackoff Wait before the second attempt when the provider gives no hint, before jitter.
     * @param multiplier Growth of that wait with each attempt.
     * @param maxBackoff Longest wait between attempts when the provider gives no hint.
     * @param rateWindow After rate refusals with no hint, the last attempt comes at least this long after the first.
     */
    record Retry(
            @DefaultValue("5") int maxAttempts,
            @DefaultValue("1s") @DurationUnit(SECONDS) Duration initialBackoff,
            @DefaultValue("2") double multiplier,
            @DefaultValue("60s") @DurationUnit(SECONDS) Duration maxBackoff,
            @DefaultValue("60s") @DurationUnit(SECONDS) Duration rateWindow) {}

    /**
     * When a call stops waiting.
     *
     * @param interactive Deadline of an interactive call, over queueing and all retries.
     * @param other Deadline of a normal or background call.
     * @param normalStall A normal call gives up when its scope makes no progress for this long.
     * @param backgroundStall A background call gives up when its scope makes no progress for this long.
     */
    record Deadline(
            @DefaultValue("30s") @DurationUnit(SECONDS) Duration interactive,
            @DefaultValue("24h") @DurationUnit(SECONDS) Duration other,
            @DefaultValue("5m") @DurationUnit(SECONDS) Duration normalStall,
            @DefaultValue("1h") @DurationUnit(SECONDS) Duration backgroundStall) {}

    /**
     * Bounds on waiting and running calls.
     *
     * @param maxCalls Calls that may wait, over all scopes.
     * @param maxBytes Request bytes that may wait. Whatever it says, waiting calls take at most a third of the heap.
     * @param maxScopes Scopes that may exist at once. If absent, 50000 or what fits a tenth of the heap.
     * @param maxPerHost Calls that may run at once against one host. If absent, what the client's connection pool carries.
     * @param idleTimeout How long an idle scope, with its limiters and meters, is kept.
     * @param backgroundShare Share of each rate and of the slots that background calls may take, above 0 and up to 1.
     */
    record Queue(
            @DefaultValue("250000") int maxCalls,
            @Nullable DataSize maxBytes,
            @Nullable Integer maxScopes,
            @Nullable Integer maxPerHost,
            @DefaultValue("15m") @DurationUnit(SECONDS) Duration idleTimeout,
            @DefaultValue("1") double backgroundShare) {}

    /**
     * Holding back a stream's opening events, so that an error before any output can be retried unseen.
     *
     * @param holdTime Longest time that opening events are held; 0 holds none.
     * @param holdBytes Most bytes of an answer that are held.
     */
    record Streams(
            @DefaultValue("5s") @DurationUnit(SECONDS) Duration holdTime,
            @DefaultValue("64KB") DataSize holdBytes) {}

    /**
     * Bounds on meters.
     *
     * @param maxScopes Scopes with their own tags. The rest are counted as "other".
     */
    record Metrics(@DefaultValue("100") int maxScopes) {}

    /**
     * The shared store. The connection is Boot's own, from spring.data.redis.
     *
     * @param prefix Start of every key. If absent it is "ratelimit", and tenants are kept apart by spring.application.name.
     * @param timeout How long a decision waits for Redis before the call goes on with a local share.
     * @param lease How long the slots of an instance outlive it.
     * @param expectedInstances Instances to divide each budget by while Redis has never been reached.
     */
    record Redis(
            @Nullable String prefix,
            @DefaultValue("500ms") @DurationUnit(SECONDS) Duration timeout,
            @DefaultValue("15s") @DurationUnit(SECONDS) Duration lease,
            @DefaultValue("4") int expectedInstances) {}
}
