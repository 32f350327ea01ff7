package dev.ratelimit.internal.springai;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.Refusal;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import org.springframework.ai.retry.RetryUtils;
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

    /** The default template serves models that are built by hand, and all of them where several beans compete. */
    public RetryHooks() {
        limit(RetryUtils.DEFAULT_RETRY_TEMPLATE);
    }

    private static void limit(RetryTemplate template) {
        if (!(template.getRetryPolicy() instanceof UnlessLimited)) {
            template.setRetryPolicy(new UnlessLimited(template.getRetryPolicy()));
        }
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        // Spring AI takes a template by its type, whatever its name.
        if (bean instanceof RetryTemplate template) {
            limit(template);
        }
        boolean springAis = bean.getClass().getName().startsWith("org.springframework.ai.");
        return springAis && bean instanceof ResponseErrorHandler handler ? new WithOutcome(handler) : bean;
    }

    private record UnlessLimited(RetryPolicy policy) implements RetryPolicy {
        @Override
        public boolean shouldRetry(Throwable failure) {
            return CallOutcome.from(failure)
                            .map(outcome -> outcome.clientMayRetry()
                                    || (outcome.refusal() != null
                                            && outcome.refusal().reason() == Refusal.Reason.QUEUE_FULL))
                            .orElse(true)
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
