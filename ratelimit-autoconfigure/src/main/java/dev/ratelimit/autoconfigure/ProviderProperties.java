package dev.ratelimit.autoconfigure;

import static java.time.temporal.ChronoUnit.SECONDS;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.call.Mode;
import dev.ratelimit.provider.ResetFormat;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.boot.convert.DurationUnit;

/**
 * One entry of {@code ratelimit.providers}.
 *
 * @param baseUrl Scheme, host, port and path prefix. Without it, the entry is for its type's public hosts.
 * @param type A built-in type or a ProviderType bean's name. If absent, that of a known host, else "auto".
 * @param mode Outranks ratelimit.mode.
 * @param selfHosted Whether the server queues what it cannot run, so that the starter finds its slots and keeps the queue. The default is its type's.
 * @param pool Equal keys or deployments that serve as one.
 * @param limits Ceilings on all its calls together.
 * @param perAccount Ceilings on each account that has none of its own.
 * @param perModel Ceilings on each model of each account that has none of its own.
 * @param accounts Named accounts, and keys that share a quota.
 * @param models Models with ceilings, and models that share a quota.
 * @param repeatablePaths Path suffixes that may be sent again after a server error or an unknown outcome.
 * @param credentialHeader Request header that holds the key, if it is none of the usual ones.
 * @param charging How its token limits count a call, if that differs from its type's rule.
 * @param headers Response headers that report limits, if they are none of the usual ones.
 * @param errorCodes Error codes, error types or statuses, and what they mean.
 */
record ProviderProperties(
        @Nullable String baseUrl,
        @Nullable String type,
        @Nullable Mode mode,
        @Nullable Boolean selfHosted,
        @DefaultValue List<Member> pool,
        @DefaultValue Limits limits,
        @DefaultValue Limits perAccount,
        @DefaultValue Limits perModel,
        @DefaultValue List<Account> accounts,
        @DefaultValue List<Model> models,
        @DefaultValue List<String> repeatablePaths,
        @Nullable String credentialHeader,
        @Nullable Charging charging,
        @DefaultValue List<Headers> headers,
        @DefaultValue List<ErrorCode> errorCodes) {

    /**
     * Ceilings. What the provider reports still applies below them.
     *
     * @param requests Requests per period.
     * @param tokens Tokens per period, counted as the provider counts them.
     * @param period The period. Up to a minute it is paced evenly; a longer one is a fixed window.
     * @param burst How much of an evenly paced rate may go at once.
     * @param concurrent Calls that may run at once.
     * @param also Requests and tokens over further periods.
     */
    record Limits(
            @Nullable Long requests,
            @Nullable Long tokens,
            @DefaultValue("1m") @DurationUnit(SECONDS) Duration period,
            @DefaultValue("1s") @DurationUnit(SECONDS) Duration burst,
            @Nullable Integer concurrent,
            @DefaultValue List<Period> also) {}

    /** Ceilings over one more period. */
    record Period(
            @Nullable Long requests,
            @Nullable Long tokens,
            @Nullable @DurationUnit(SECONDS) Duration period,
            @DefaultValue("1s") @DurationUnit(SECONDS) Duration burst) {}

    /**
     * A member of a pool.
     *
     * @param baseUrl If it is not the provider's.
     * @param model The name of its deployment of the pool's one model.
     * @param headers Further headers for the calls that are moved to it. They are treated as secrets.
     */
    record Member(
            @Nullable String apiKey,
            @Nullable String baseUrl,
            @Nullable String model,
            @DefaultValue Map<String, String> headers) {

        @Override
        public String toString() {
            return "Member[" + baseUrl + "]";
        }
    }

    /**
     * An account.
     *
     * @param name Its name in meters and in the X-RateLimit-Call-Account header.
     * @param apiKeys Keys that share its quota.
     * @param models Rules that outrank the provider's for this account.
     */
    record Account(
            @Nullable String name,
            @DefaultValue List<String> apiKeys,
            @DefaultValue Limits limits,
            @DefaultValue List<Model> models) {
        @Override
        public String toString() {
            return "Account[" + name + "]";
        }
    }

    /**
     * A model, or a pool of them.
     *
     * @param name The model's name as requests give it, or the pool's.
     * @param members Models that share this quota.
     */
    record Model(
            @Nullable String name,
            @DefaultValue List<String> members,
            @DefaultValue Limits limits) {}

    /**
     * What counts against token limits.
     *
     * @param output What output adds: none, cap, generated or reserved.
     * @param cachedIsFree Whether input that is read from a cache counts for nothing.
     * @param outputFactor What one output token costs.
     */
    record Charging(
            ChargingRule.@Nullable Output output,
            @Nullable Boolean cachedIsFree,
            @Nullable Double outputFactor) {}

    /**
     * The headers of one limit.
     *
     * @param limit Header with the limit.
     * @param remaining Header with what is left.
     * @param reset Header with the time until it is back.
     * @param unit What is counted.
     * @param window The period that it is counted over.
     * @param refill How spent budget comes back.
     * @param resetFormat How the reset header is written.
     */
    record Headers(
            @Nullable String limit,
            @Nullable String remaining,
            @Nullable String reset,
            @DefaultValue("requests") Unit unit,
            @DefaultValue("1m") @DurationUnit(SECONDS) Duration window,
            @DefaultValue("fixed") Reading.Refill refill,
            @DefaultValue("auto") ResetFormat resetFormat) {}

    /**
     * The meaning of one error.
     *
     * @param code A code or type in the error's body, or an HTTP status.
     * @param kind Its class.
     */
    record ErrorCode(@Nullable String code, Diagnosis.@Nullable Kind kind) {}
}
