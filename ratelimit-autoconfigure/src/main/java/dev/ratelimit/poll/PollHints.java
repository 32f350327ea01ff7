package dev.ratelimit.poll;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.provider.ResponseHead;
import dev.ratelimit.internal.spring.SpringHeaders;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpEntity;
import org.springframework.http.HttpHeaders;
import org.springframework.util.ClassUtils;
import org.springframework.web.client.RestClientResponseException;
import org.springframework.web.reactive.function.client.WebClientResponseException;

/** Finds the provider's word on when to check again, in a status call's result or failure. */
final class PollHints {

    private static final boolean WEB_CLIENT = ClassUtils.isPresent(
            "org.springframework.web.reactive.function.client.WebClient", PollHints.class.getClassLoader());

    private PollHints() {}

    /** Seconds; 0 for none. */
    static double of(@Nullable Object answer, Clock clock) {
        HttpHeaders headers = answer instanceof HttpEntity<?> entity
                ? entity.getHeaders()
                : answer instanceof RestClientResponseException error
                        ? error.getResponseHeaders()
                        : WEB_CLIENT ? Reactive.headers(answer) : null;
        Double stated = headers == null ? null : new ResponseHead(200, new SpringHeaders(headers), clock).pollHint();
        CallOutcome outcome =
                answer instanceof Throwable failure ? CallOutcome.from(failure).orElse(null) : null;
        if (stated != null || outcome == null) {
            return stated == null ? 0 : stated;
        }
        Instant retryAt = outcome.refusal() == null ? null : outcome.refusal().retryAt();
        Duration hint = retryAt != null
                ? Duration.between(clock.instant(), retryAt)
                : outcome.diagnosis() == null ? null : outcome.diagnosis().hint();
        return hint == null ? 0 : Math.max(0, Ticker.seconds(hint));
    }

    private static final class Reactive {
        static @Nullable HttpHeaders headers(@Nullable Object answer) {
            return answer instanceof WebClientResponseException error ? error.getHeaders() : null;
        }
    }
}
