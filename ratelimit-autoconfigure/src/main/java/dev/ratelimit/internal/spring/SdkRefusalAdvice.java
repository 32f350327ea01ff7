package dev.ratelimit.internal.spring;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitException;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.http.ProblemDetail;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.bind.annotation.ExceptionHandler;

/** The same answer as {@link RefusalAdvice}'s for an SDK's own exception. It comes last, since it has to be offered every one. */
@ControllerAdvice
@Order(Ordered.LOWEST_PRECEDENCE)
public final class SdkRefusalAdvice {

    private final RefusalAdvice advice;

    public SdkRefusalAdvice(RefusalAdvice advice) {
        this.advice = advice;
    }

    /** Thrown again, an exception goes on as if there were no handler. */
    @ExceptionHandler
    public ResponseEntity<ProblemDetail> failed(RuntimeException failure) {
        return advice.refused(CallOutcome.from(failure)
                .filter(outcome -> outcome.refusal() != null)
                .map(RateLimitException::new)
                .orElseThrow(() -> failure));
    }
}
