package dev.ratelimit.internal.call;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.Refusal;
import java.time.Clock;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A local refusal as a 429, for clients that only know errors by their response. */
public final class SyntheticRefusal {

    public static final int STATUS = 429;

    private SyntheticRefusal() {}

    public static Map<String, String> headers(RateLimitException refused, Clock clock) {
        Map<String, String> headers = new LinkedHashMap<>();
        headers.put("Content-Type", "application/json");
        headers.put(CallOutcome.HEADER, refused.outcome().toHeader());
        Long seconds = retryAfterSeconds(refused.refusal(), clock);
        if (seconds != null) {
            headers.put("Retry-After", seconds.toString());
        }
        return headers;
    }

    /** Null when no time is known. */
    public static @Nullable Long retryAfterSeconds(Refusal refusal, Clock clock) {
        return refusal.retryAt() == null
                ? null
                : Math.max(
                        1, (Duration.between(clock.instant(), refusal.retryAt()).toMillis() + 999) / 1000);
    }

    /** In the envelope that OpenAI's and Anthropic's clients both read. A scope's name needs no escaping. */
    public static byte[] body(RateLimitException refused) {
        return ("{\"type\":\"error\",\"error\":{\"type\":\"rate_limit_error\",\"code\":\"ratelimit_"
                        + refused.refusal().reason().name().toLowerCase(Locale.ROOT)
                        + "\",\"param\":null,\"message\":\"" + refused.getMessage() + "\"}}")
                .getBytes(UTF_8);
    }
}
