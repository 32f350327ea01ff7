package dev.ratelimit.autoconfigure;

import static dev.ratelimit.autoconfigure.Checks.positive;
import static dev.ratelimit.autoconfigure.Checks.require;
import static dev.ratelimit.autoconfigure.Checks.seconds;
import static dev.ratelimit.autoconfigure.Checks.secondsOrZero;

import dev.ratelimit.admission.AdmissionSettings;
import dev.ratelimit.admission.Ticker;
import dev.ratelimit.call.CallSettings;
import dev.ratelimit.call.FallbackRule;
import dev.ratelimit.redis.RedisSettings;
import dev.ratelimit.retry.RetrySettings;
import java.util.List;
import org.springframework.util.unit.DataSize;

/** Checks the properties that hold for all providers, and turns them into settings. */
final class Settings {

    private Settings() {}

    static AdmissionSettings admission(RateLimitProperties properties) {
        RateLimitProperties.Queue queue = properties.queue();
        require(
                queue.backgroundShare() > 0 && queue.backgroundShare() <= 1,
                "queue.background-share",
                "it must be above 0 and at most 1");
        require(properties.metrics().maxScopes() >= 0, "metrics.max-scopes", "it must not be negative");
        return new AdmissionSettings(
                positive(queue.maxCalls(), "queue.max-calls"),
                queue.maxBytes() == null
                        ? Runtime.getRuntime().maxMemory() / 2
                        : positive(queue.maxBytes().toBytes(), "queue.max-bytes"),
                positive(queue.maxScopes(), "queue.max-scopes"),
                properties.metrics().maxScopes(),
                positive(queue.maxPerHost(), "queue.max-per-host"),
                queue.backgroundShare(),
                seconds(queue.idleTimeout(), "queue.idle-timeout"),
                seconds(properties.deadline().normalStall(), "deadline.normal-stall"),
                seconds(properties.deadline().backgroundStall(), "deadline.background-stall"));
    }

    static CallSettings calls(RateLimitProperties properties, List<FallbackRule> fallbacks) {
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
        return new CallSettings(
                new RetrySettings(
                        positive(retry.maxAttempts(), "retry.max-attempts"),
                        retry.initialBackoff(),
                        retry.multiplier(),
                        retry.maxBackoff(),
                        retry.rateWindow()),
                seconds(properties.deadline().interactive(), "deadline.interactive"),
                seconds(properties.deadline().other(), "deadline.other"),
                secondsOrZero(properties.streams().holdTime(), "streams.hold-time"),
                (int) holdBytes,
                fallbacks);
    }

    static RedisSettings redis(RateLimitProperties properties) {
        RateLimitProperties.Redis redis = properties.redis();
        require(
                redis.prefix().matches("[^{}\\s]{1,100}"),
                "redis.prefix",
                "it must be 1 to 100 characters, with no braces or spaces");
        require(
                seconds(redis.lease(), "redis.lease") >= 2 * seconds(redis.timeout(), "redis.timeout"),
                "redis.lease",
                "it must be at least twice ratelimit.redis.timeout");
        return new RedisSettings(
                redis.prefix(),
                Ticker.seconds(redis.timeout()),
                Ticker.seconds(redis.lease()),
                positive(redis.expectedInstances(), "redis.expected-instances"));
    }
}
