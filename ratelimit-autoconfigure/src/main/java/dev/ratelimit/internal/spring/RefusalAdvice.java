package dev.ratelimit.internal.spring;

import dev.ratelimit.RateLimitException;
import dev.ratelimit.Refusal;
import dev.ratelimit.internal.call.SyntheticRefusal;
import java.time.Clock;
import org.springframework.core.annotation.Order;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.ProblemDetail;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.bind.annotation.ExceptionHandler;

/** Answers a request that failed on a local refusal with a 429, or a 503 where the user's pace is not the cause. */
@ControllerAdvice
@Order(0)
public final class RefusalAdvice {

    private final Clock clock;

    public RefusalAdvice(Clock clock) {
        this.clock = clock;
    }

    @ExceptionHandler
    public ResponseEntity<ProblemDetail> refused(RateLimitException refused) {
        Refusal refusal = refused.refusal();
        HttpStatus status = switch (refusal.reason()) {
            case DEADLINE, QUOTA, TENANT_LIMIT, SUPERSEDED, CANCELLED -> HttpStatus.TOO_MANY_REQUESTS;
            case NO_PROGRESS, BILLING, QUEUE_FULL, SHUTDOWN -> HttpStatus.SERVICE_UNAVAILABLE;
        };
        ResponseEntity.BodyBuilder response = ResponseEntity.status(status);
        Long seconds = SyntheticRefusal.retryAfterSeconds(refusal, clock);
        if (seconds != null) {
            response.header(HttpHeaders.RETRY_AFTER, seconds.toString());
        }
        return response.body(ProblemDetail.forStatusAndDetail(status, refusal.userMessage(clock.instant())));
    }
}
