package dev.ratelimit.springai;

import dev.ratelimit.CallOutcome;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.retry.RetryPolicy;
import org.springframework.core.retry.RetryTemplate;
import org.springframework.http.HttpMethod;
import org.springframework.http.client.ClientHttpResponse;
import org.springframework.util.backoff.BackOff;
import org.springframework.web.client.ResponseErrorHandler;

/** Keeps Spring AI's retry template from repeating what the attempt loop has finished with. Other calls keep it. */
@SuppressWarnings("removal") // Spring AI 2 still reports errors through a ResponseErrorHandler.
public final class RetryHooks implements BeanPostProcessor {

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof RetryTemplate template && name.equals("retryTemplate")) {
            template.setRetryPolicy(new UnlessLimited(template.getRetryPolicy()));
        }
        boolean springAis = bean.getClass().getName().startsWith("org.springframework.ai.");
        return springAis && bean instanceof ResponseErrorHandler handler ? new WithOutcome(handler) : bean;
    }

    private record UnlessLimited(RetryPolicy policy) implements RetryPolicy {
        @Override
        public boolean shouldRetry(Throwable failure) {
            return CallOutcome.from(failure).map(CallOutcome::clientMayRetry).orElse(true)
                    && policy.shouldRetry(failure);
        }

        @Override
        public BackOff getBackOff() {
            return policy.getBackOff();
        }

        @Override
        public Duration getTimeout() {
            return policy.getTimeout();
        }
    }

    /** Spring AI's exceptions keep no headers, so the outcome moves from the response to the exception. */
    private record WithOutcome(ResponseErrorHandler handler) implements ResponseErrorHandler {
        @Override
        public boolean hasError(ClientHttpResponse response) throws IOException {
            return handler.hasError(response);
        }

        @Override
        public void handleError(URI url, HttpMethod method, ClientHttpResponse response) throws IOException {
            try {
                handler.handleError(url, method, response);
            } catch (RuntimeException e) {
                throw CallOutcome.fromHeader(response.getHeaders().getFirst(CallOutcome.HEADER))
                        .map(outcome -> outcome.attachTo(e))
                        .orElse(e);
            }
        }
    }
}
