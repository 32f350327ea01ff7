package dev.ratelimit.internal.langchain4j;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.langchain4j.exception.HttpException;
import dev.langchain4j.exception.NonRetriableException;
import dev.ratelimit.CallOutcome;
import java.io.IOException;
import java.net.URI;
import java.util.Optional;
import org.springframework.http.HttpMethod;
import org.springframework.http.client.ClientHttpResponse;
import org.springframework.util.ClassUtils;
import org.springframework.util.StreamUtils;
import org.springframework.web.client.ResponseErrorHandler;

/**
 * LangChain4j's Boot starter sends through Boot's {@code RestClient}, and repeats every failure twice. This ends that
 * for an answer that the attempt loop has finished with. Other callers' errors stay as they are.
 */
@SuppressWarnings("removal") // The only kind of handler that can decline by a response's headers.
public final class NoRepeatErrorHandler implements ResponseErrorHandler {

    private static final String RETRY_LOOP = "dev.langchain4j.internal.RetryUtils";

    @Override
    public boolean hasError(ClientHttpResponse response) throws IOException {
        return response.getStatusCode().isError()
                && isRepeated(response.getStatusCode().value())
                && outcome(response)
                        .filter(outcome -> !outcome.clientMayRetry())
                        .isPresent()
                && StackWalker.getInstance()
                        .walk(frames ->
                                frames.anyMatch(frame -> frame.getClassName().startsWith(RETRY_LOOP)));
    }

    public static boolean findsRetryLoop() {
        return ClassUtils.isPresent(RETRY_LOOP, HttpException.class.getClassLoader());
    }

    public static boolean isRepeated(int status) {
        return status < 400 || status >= 500 || status == 408 || status == 429;
    }

    @Override
    public void handleError(URI url, HttpMethod method, ClientHttpResponse response) throws IOException {
        throw outcome(response)
                .orElseThrow()
                .attachTo(of(new HttpException(
                        response.getStatusCode().value(), StreamUtils.copyToString(response.getBody(), UTF_8))));
    }

    /** As the cause, an {@link HttpException} would be mapped back to one that is retried. */
    public static NonRetriableException of(HttpException failure) {
        NonRetriableException last = new NonRetriableException(failure.getMessage());
        last.addSuppressed(failure);
        return last;
    }

    private static Optional<CallOutcome> outcome(ClientHttpResponse response) {
        return CallOutcome.fromHeader(response.getHeaders().getFirst(CallOutcome.HEADER));
    }
}
