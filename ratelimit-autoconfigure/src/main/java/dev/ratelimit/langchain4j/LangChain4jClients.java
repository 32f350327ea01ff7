package dev.ratelimit.langchain4j;

import dev.langchain4j.exception.HttpException;
import dev.langchain4j.exception.NonRetriableException;
import dev.langchain4j.http.client.HttpClientBuilder;
import dev.langchain4j.http.client.HttpRequest;
import dev.langchain4j.http.client.SuccessfulHttpResponse;
import dev.langchain4j.http.client.jdk.JdkHttpClient;
import dev.langchain4j.http.client.jdk.JdkHttpClientBuilder;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.Refusal;
import dev.ratelimit.internal.langchain4j.NoRepeatErrorHandler;
import dev.ratelimit.webclient.RateLimitFilter;
import java.lang.reflect.Proxy;
import java.util.concurrent.CompletableFuture;

/** Makes rate-limited HTTP clients for LangChain4j's models: {@code .httpClientBuilder(clients.builder())}. */
public final class LangChain4jClients {

    private final RateLimitFilter filter;

    public LangChain4jClients(RateLimitFilter filter) {
        this.filter = filter;
    }

    /** A new builder, since each model sets its own timeouts on it. */
    public HttpClientBuilder builder() {
        return new JdkHttpClientBuilder() {
            @Override
            public JdkHttpClient build() {
                LimitedJdkClient client = new LimitedJdkClient(filter, connectTimeout());
                // LangChain4j takes only a builder, of which it calls the connect timeout and build().
                httpClientBuilder((java.net.http.HttpClient.Builder) Proxy.newProxyInstance(
                        getClass().getClassLoader(),
                        new Class<?>[] {java.net.http.HttpClient.Builder.class},
                        (self, method, arguments) -> method.getName().equals("build") ? client : self));
                return new Final(this);
            }
        };
    }

    /** Marks what the attempt loop has finished with, since LangChain4j repeats every other failure twice. */
    private static final class Final extends JdkHttpClient {
        Final(JdkHttpClientBuilder builder) {
            super(builder);
        }

        @Override
        public SuccessfulHttpResponse execute(HttpRequest request) {
            try {
                return super.execute(request);
            } catch (RuntimeException e) {
                throw (RuntimeException) last(e);
            }
        }

        @Override
        public CompletableFuture<SuccessfulHttpResponse> executeAsync(HttpRequest request) {
            CompletableFuture<SuccessfulHttpResponse> running = super.executeAsync(request);
            CompletableFuture<SuccessfulHttpResponse> result =
                    running.exceptionallyCompose(error -> CompletableFuture.failedFuture(last(error)));
            result.whenComplete((response, error) -> running.cancel(true));
            return result;
        }

        private static Throwable last(Throwable failure) {
            CallOutcome outcome = CallOutcome.from(failure).orElse(null);
            int status = failure instanceof HttpException http ? http.statusCode() : 0;
            boolean finalAnyway = !NoRepeatErrorHandler.isRepeated(status);
            // A call that was refused at once may be asked again, and so keeps LangChain4j's own rate-limit error.
            boolean askAgain = outcome != null
                    && outcome.attempts() == 0
                    && outcome.waited().toSeconds() == 0
                    && outcome.refusal() != null
                    && outcome.refusal().reason() != Refusal.Reason.SUPERSEDED
                    && outcome.refusal().reason() != Refusal.Reason.CANCELLED;
            if (outcome == null || outcome.clientMayRetry() || finalAnyway || askAgain) {
                return failure;
            }
            return outcome.attachTo(
                    failure instanceof HttpException http
                            ? NoRepeatErrorHandler.of(http)
                            : new NonRetriableException(failure));
        }
    }
}
