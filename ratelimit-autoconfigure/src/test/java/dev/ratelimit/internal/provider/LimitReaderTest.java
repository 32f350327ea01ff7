package dev.ratelimit.internal.provider;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.provider.LimitHeaders;
import dev.ratelimit.provider.ProviderType;
import dev.ratelimit.provider.ResetFormat;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LimitReaderTest {

    private static String describe(List<Reading> readings) {
        Function<Double, String> number = value -> value == null
                ? "?"
                : new java.math.BigDecimal(Math.round(value * 1000))
                        .movePointLeft(3)
                        .stripTrailingZeros()
                        .toPlainString();
        return readings.stream()
                .map(reading -> (reading.unit() + " " + number.apply(reading.remaining()) + "/"
                                + number.apply(reading.limit()) + " per " + number.apply(reading.window()) + " "
                                + reading.refill() + " " + number.apply(reading.reset()))
                        .toLowerCase(Locale.ROOT))
                .collect(Collectors.joining(", "));
    }

    @ParameterizedTest
    @CsvSource(delimiterString = "=>", quoteCharacter = '`', textBlock = """
            openai => x-ratelimit-limit-requests: 3000 | x-ratelimit-remaining-requests: 2975 | x-ratelimit-reset-requests: 500ms => requests 2975/3000 per 60 continuous 0.5
            openai => X-RateLimit-Limit-Requests: 200 | X-RateLimit-Remaining-Requests: 198 | X-RateLimit-Reset-Requests: 14m24s => requests 198/200 per 86400 continuous 864
            openai => x-ratelimit-limit-project-tokens: 9000 | x-ratelimit-remaining-project-tokens: 8999 | x-ratelimit-reset-project-tokens: 0s => tokens 8999/9000 per 60 continuous 0
            openai => x-ratelimit-limit-tokens: 150000000 | x-ratelimit-remaining-tokens: 149999990 | x-ratelimit-reset-tokens: 1ms => tokens 149999990/150000000 per 60 continuous 0.001
            openai => x-ratelimit-limit-input-images: 50 | x-ratelimit-remaining-input-images: 3 => ``
            openai => x-ratelimit-limit-tokens: 700 | x-ratelimit-remaining-tokens: 12abc | x-ratelimit-reset-tokens: soon => tokens ?/700 per 60 continuous ?
            anthropic => anthropic-ratelimit-output-tokens-limit: 16000 | anthropic-ratelimit-output-tokens-remaining: 12000 | anthropic-ratelimit-output-tokens-reset: 2027-02-10T08:30:35Z => output_tokens 12000/16000 per 60 continuous 15
            anthropic => date: Wed, 10 Feb 2027 09:00:00 GMT | anthropic-ratelimit-requests-limit: 50 | anthropic-ratelimit-requests-remaining: 48 | anthropic-ratelimit-requests-reset: 2027-02-10T09:00:02Z => requests 48/50 per 60 continuous 2
            auto => anthropic-ratelimit-input-tokens-limit: 20000 | anthropic-ratelimit-input-tokens-remaining: 0 | anthropic-ratelimit-input-tokens-reset: 1970-01-01T00:00:00Z => input_tokens 0/20000 per 60 continuous 0
            azure-openai => x-ratelimit-limit-requests: 300 | x-ratelimit-remaining-requests: 296 | x-ratelimit-reset-requests: 800 => requests 296/300 per 60 continuous 0.8
            azure-openai => x-ratelimit-limit-requests: 30 | x-ratelimit-remaining-requests: 26 | x-ratelimit-reset-requests: 8 => requests 26/30 per 60 continuous 8
            azure-openai => x-ratelimit-remaining-tokens: 7700 => tokens 7700/? per 60 continuous ?
            azure-openai => x-ratelimit-limit-tokens: -1 | x-ratelimit-remaining-tokens: -1 | x-ratelimit-reset-tokens: 0 => ``
            groq => x-ratelimit-limit-requests: 1000 | x-ratelimit-remaining-requests: 998 | x-ratelimit-reset-requests: 2m52.799999999s => requests 998/1000 per 86400 continuous 172.8
            mistral => x-ratelimit-limit-req-minute: 40 | x-ratelimit-remaining-req-minute: 7 | x-ratelimit-tokens-query-cost: 90 => requests 7/40 per 60 fixed 40
            mistral => x-ratelimit-limit-tokens-month: 20000000000 | x-ratelimit-remaining-tokens-month: 19999999000 => tokens 19999999000/20000000000 per 2592000 sliding ?
            cerebras => x-ratelimit-limit-requests-hour: 900 | x-ratelimit-remaining-requests-hour: 880 => requests 880/900 per 3600 continuous ?
            cerebras => x-ratelimit-limit-tokens-minute: 64000 | x-ratelimit-remaining-tokens-minute: 100 | x-ratelimit-reset-tokens-minute: 12.25 => tokens 100/64000 per 60 fixed 12.25
            openrouter => x-ratelimit-limit: 20 | x-ratelimit-remaining: 0 | x-ratelimit-reset: 1802248260000 => requests 0/20 per ? fixed 40
            together => x-ratelimit-limit: 10 | x-ratelimit-remaining: 19 | x-ratelimit-limit-tokens: 1666.67 | x-ratelimit-remaining-tokens: 1666.67 => requests 19/10 per 1 continuous ?, tokens 1666/1666 per 1 continuous ?
            xai => x-ratelimit-limit-requests: 480 | x-ratelimit-remaining-requests: 480 => requests 480/480 per 60 continuous ?
            fireworks => x-ratelimit-limit-tokens-generated: 6000 => output_tokens ?/6000 per 60 continuous ?
            cohere => x-trial-endpoint-call-limit: 10 | x-trial-endpoint-call-remaining: 4 => requests 4/10 per 60 sliding ?
            litellm => x-ratelimit-limit-requests: 60 | x-ratelimit-remaining-requests: 9 => requests 9/60 per 60 sliding ?
            auto => x-ratelimit-limit-requests: 200 | x-ratelimit-remaining-requests: 190 | x-ratelimit-reset-requests: 41s => requests 190/200 per ? fixed 41
            auto => x-ratelimit-limit: 60 | x-ratelimit-remaining: 2 | x-ratelimit-reset: 1802248320 => requests 2/60 per ? fixed 100
            auto => X-Rate-Limit-Limit: 60 | X-Rate-Limit-Remaining: 2 | X-Rate-Limit-Reset: 9 => requests 2/60 per ? fixed 9
            auto => ratelimit-limit: 30, 30;w=15 | ratelimit-remaining: 4 | ratelimit-reset: 6 => requests 4/30 per 15 fixed 6
            auto => ratelimit-policy: 30;w=15 | ratelimit-limit: 30 | ratelimit-remaining: 4 | ratelimit-reset: 6 => requests 4/30 per 15 fixed 6
            auto => ratelimit-policy: 30;w=15 | ratelimit: limit=30, remaining=4, reset=6 | x-ratelimit-remaining: 4 => requests 4/30 per 15 fixed 6
            auto => ratelimit-policy: "a,b"; q=30; w=15; pk=:YQ==: | ratelimit-policy: "day";q=900;w=86400 | ratelimit: "a,b"; r=4; t=6, "day";r=1;t=70 => requests 4/30 per 15 fixed 6, requests 1/900 per 86400 fixed 70
            auto => ratelimit-policy: "p";q=30;w=15 | ratelimit: "p";a=4;w=6 => requests 4/30 per 15 fixed 6
            auto => ratelimit-policy: "p";q=30;qu="content-bytes" | ratelimit: "p";r=4;t=6 => ``
            auto => ratelimit-policy: "x";"p";q=30;w=15 | ratelimit: "p";r=4;t=6 => requests 4/? per ? fixed 6
            """)
    void readsDimensions(String type, String headers, String expected) {
        assertThat(describe(new LimitReader(Responses.type(type)).read(Responses.head(200, headers), false)))
                .isEqualTo(expected);
    }

    @Test
    void readsHeadersThatAUserDeclared() {
        ProviderType type = ProviderType.named("acme")
                .limit(new LimitHeaders(
                        Unit.TOKENS,
                        Duration.ofHours(1),
                        Reading.Refill.FIXED,
                        "Acme-Max",
                        "Acme-Left",
                        "Acme-Back",
                        ResetFormat.MILLISECONDS));
        assertThat(describe(new LimitReader(type)
                        .read(Responses.head(200, "acme-max: 90 | acme-left: 9 | acme-back: 2500"), false)))
                .isEqualTo("tokens 9/90 per 3600 fixed 2.5");
    }

    @ParameterizedTest
    @CsvSource(delimiterString = "=>", textBlock = """
            retry-after: 7 => 7
            retry-after: 0.25 => 0.25
            retry-after: 7 | retry-after-ms: 6100.5 => 6.1005
            retry-after: 7 | retry-after-ms: 0 => 7
            retry-after: Wed, 10 Feb 2027 08:30:50 GMT => 30
            retry-after: Wednesday, 10-Feb-27 08:30:50 GMT => 30
            retry-after: Wed Feb 10 08:30:50 2027 => 30
            date: Tue, 2 Mar 2027 01:00:00 GMT | retry-after: Tue Mar  2 01:00:09 2027 => 9
            retry-after: Wed, 10 Feb 2027 08:30:00 GMT =>
            retry-after: Wed, 45 Feb 2027 08:30:00 GMT =>
            retry-after: Fri, 31 Dec 9999 23:59:59 GMT =>
            retry-after: -3 | retry-after-ms: -3 =>
            retry-after: 1e3 =>
            retry-after: NaN =>
            retry-after: 2678401 =>
            """)
    void readsHints(String headers, Double seconds) {
        assertThat(Responses.head(429, headers).hint()).isEqualTo(seconds);
    }
}
