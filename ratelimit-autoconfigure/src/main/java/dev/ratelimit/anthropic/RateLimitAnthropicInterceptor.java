package dev.ratelimit.anthropic;

import static java.util.Objects.requireNonNullElse;

import com.anthropic.core.RequestOptions;
import com.anthropic.core.http.Headers;
import com.anthropic.core.http.HttpClient;
import com.anthropic.core.http.HttpRequest;
import com.anthropic.core.http.HttpRequestBody;
import com.anthropic.core.http.HttpResponse;
import com.anthropic.core.http.Interceptor;
import com.anthropic.errors.AnthropicIoException;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.internal.call.Attempt;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.internal.call.BodyCopy;
import dev.ratelimit.internal.call.Call;
import dev.ratelimit.internal.call.CallRequest;
import dev.ratelimit.internal.call.ControlHeaders;
import dev.ratelimit.internal.call.Endpoint;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.Reroute;
import dev.ratelimit.internal.call.SdkRetries;
import dev.ratelimit.internal.call.SyntheticRefusal;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.retry.Delivery;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.ByteBuffer;
import java.time.Clock;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;

/** Paces and retries an anthropic-java client's calls. Give this bean to its builder's {@code addInterceptor}. */
public final class RateLimitAnthropicInterceptor implements Interceptor {

    /** Version 2 has this method too, with another result. */
    private static final boolean SUPPORTED = Optional.ofNullable(
                    ClassUtils.getMethodIfAvailable(HttpRequest.class, "body"))
            .filter(method -> method.getReturnType() == Optional.class)
            .isPresent();

    private final Engine engine;

    private final SdkRetries sdkRetries;

    public RateLimitAnthropicInterceptor(Engine engine) {
        this.engine = engine;

        this.sdkRetries = new SdkRetries(engine.ticker());
    }

    @Override
    public HttpClient intercept(HttpClient client) {
        Onward next = new Onward(client);
        return new HttpClient() {
            @Override
            public HttpResponse execute(HttpRequest request, RequestOptions options) {
                Run run = prepare(next, request, options, false);
                try {
                    return run == null ? client.execute(withoutControl(request).build(), options) : run.run();
                } catch (IOException | AnthropicIoException e) {
                    throw failed(run, e);
                }
            }

            @Override
            public CompletableFuture<HttpResponse> executeAsync(HttpRequest request, RequestOptions options) {
                Run run;
                try {
                    run = prepare(next, request, options, true);
                } catch (AnthropicIoException repeated) {
                    return CompletableFuture.failedFuture(repeated);
                }
                if (run == null) {
                    return client.executeAsync(withoutControl(request).build(), options);
                }
                CompletableFuture<HttpResponse> running = run.runAsync();
                CompletableFuture<HttpResponse> result =
                        running.exceptionallyCompose(error -> CompletableFuture.failedFuture(
                                error instanceof IOException || error instanceof AnthropicIoException
                                        ? failed(run, (Exception) error)
                                        : error));
                result.whenComplete((response, error) -> running.cancel(false));
                return result;
            }

            @Override
            public void close() {
                client.close();
            }
        };
    }

    /** Whether this version of the SDK can be paced. */
    public static boolean isSupported() {
        return SUPPORTED;
    }

    private AnthropicIoException failed(@Nullable Run run, Exception failure) {
        if (run != null) {
            sdkRetries.remember(run.neutral, failure);
        }
        return natural(failure);
    }

    private static AnthropicIoException natural(Exception failure) {
        return failure instanceof AnthropicIoException own ? own : new AnthropicIoException("Request failed", failure);
    }

    /** Null for a host that is not covered. */
    private @Nullable Run prepare(Onward next, HttpRequest request, RequestOptions options, boolean async) {
        // The SDK fills in its default base URL after the interceptors.
        HttpRequest located = request.baseUrl() != null
                ? request
                : request.toBuilder().baseUrl("https://api.anthropic.com").build();
        URI uri = URI.create(located.url());
        Endpoint endpoint = isSupported() ? engine.find(uri, view(request.headers())) : null;
        if (endpoint == null) {
            return null;
        }
        HttpRequestBody body = request.body().orElse(null);
        BodyCopy copy = null;
        if (body != null
                && body.repeatable()
                && requireNonNullElse(body.contentType(), "").contains("json")) {
            copy = new BodyCopy(body.contentLength(), engine.observes(endpoint));
            body.writeTo(copy);
            // The SDK keeps a copy of every body itself, so ours is bounded by what the application could hold anyway.
            copy.release();
        }
        CallRequest neutral = new CallRequest(
                request.method().name(),
                uri,
                view(request.headers()),
                copy == null ? null : copy.bytes(),
                copy != null && copy.isWhole(),
                () -> body == null || body.repeatable(),
                null,
                true,
                null);
        Exception repeated = sdkRetries.repeated(neutral);
        if (repeated != null) {
            throw natural(repeated);
        }
        return new Run(
                engine.call(endpoint, neutral),
                neutral,
                withoutControl(request).build(),
                next,
                (client, sent) -> async
                        ? client.executeAsync(sent, options)
                        : CompletableFuture.completedFuture(client.execute(sent, options)),
                engine.ticker().clock());
    }

    private static HttpRequest.Builder withoutControl(HttpRequest request) {
        HttpRequest.Builder builder = request.toBuilder();
        request.headers().names().stream().filter(ControlHeaders::isControl).forEach(builder::removeHeaders);
        return builder;
    }

    private static HeaderView view(Headers headers) {
        return HeaderView.of(headers.names().stream().collect(Collectors.toMap(name -> name, headers::values)));
    }

    private static final class Run extends BlockingCall<HttpResponse> {

        final CallRequest neutral;
        private final HttpRequest own;

        private final Onward next;
        private final BiFunction<HttpClient, HttpRequest, CompletableFuture<HttpResponse>> send;
        private final Clock clock;
        private volatile @Nullable CompletableFuture<HttpResponse> running;

        Run(
                Call call,
                CallRequest neutral,
                HttpRequest own,
                Onward next,
                BiFunction<HttpClient, HttpRequest, CompletableFuture<HttpResponse>> send,
                Clock clock) {
            super(call);
            this.next = next;
            this.own = own;

            this.neutral = neutral;
            this.send = send;
            this.clock = clock;
        }

        @Override
        public boolean retriesByItself() {
            return true;
        }

        @Override
        protected HttpResponse exchange(Attempt attempt) {
            Reroute reroute = attempt.reroute();
            ByteBuffer bytes = reroute == null ? neutral.body() : ByteBuffer.wrap(reroute.body());
            HttpRequestBody original = own.body().orElse(null);
            if (original == null || bytes == null || !neutral.whole()) {
                return sent(next.to(null), own);
            }
            attempt.reached(Delivery.UNSENT);
            HttpRequestBody body = new WatchedBody(original.contentType(), bytes, attempt, call().safety());
            return sent(
                    next.to(reroute),
                    reroute == null ? own.toBuilder().body(body).build() : rerouted(reroute, body));
        }

        private HttpRequest rerouted(Reroute reroute, HttpRequestBody body) {
            URI uri = reroute.uri();
            HttpRequest.Builder request = HttpRequest.builder()
                    .method(own.method())
                    .baseUrl(uri.getScheme() + "://" + uri.getRawAuthority() + uri.getRawPath())
                    .body(body);
            reroute.headers().forEach(request::putHeaders);
            own.queryParams().keys().stream()
                    .filter(name ->
                            uri.getRawQuery() != null && uri.getRawQuery().contains(name + "="))
                    .forEach(name ->
                            request.putQueryParams(name, own.queryParams().values(name)));
            return request.build();
        }

        private HttpResponse sent(HttpClient client, HttpRequest request) {
            CompletableFuture<HttpResponse> response = send.apply(client, request);
            running = response;
            try {
                return response.join();
            } catch (CompletionException e) {
                throw e.getCause() instanceof RuntimeException own ? own : e;
            }
        }

        @Override
        protected void cancelled() {
            CompletableFuture<HttpResponse> response = running;
            if (response != null) {
                response.cancel(true);
            }
        }

        @Override
        protected int status(HttpResponse response) {
            return response.statusCode();
        }

        @Override
        protected HeaderView headers(HttpResponse response) {
            return view(response.headers());
        }

        @Override
        protected InputStream body(HttpResponse response) {
            return response.body();
        }

        @Override
        protected void close(HttpResponse response) {
            response.close();
        }

        @Override
        protected HttpResponse rebuild(HttpResponse response, InputStream body, @Nullable CallOutcome outcome) {
            Headers.Builder headers = outcome == null
                    ? null
                    : response.headers().toBuilder().replace(CallOutcome.HEADER, outcome.toHeader());
            return new Rebuilt(
                    response.statusCode(),
                    outcome == null || headers == null
                            ? response.headers()
                            : outcome.clientMayRetry() ? headers.build() : lastWord(headers),
                    body);
        }

        @Override
        protected HttpResponse refuse(RateLimitException refusal) {
            Headers.Builder headers = Headers.builder();
            SyntheticRefusal.headers(refusal, clock).forEach(headers::put);
            return new Rebuilt(
                    SyntheticRefusal.STATUS,
                    lastWord(headers),
                    new ByteArrayInputStream(SyntheticRefusal.body(refusal)));
        }

        private static Headers lastWord(Headers.Builder headers) {
            return headers.replace(SdkRetries.SHOULD_RETRY, "false").build();
        }
    }

    private record Rebuilt(int statusCode, Headers headers, InputStream body) implements HttpResponse {
        @Override
        public void close() {
            try {
                body.close();
            } catch (IOException e) {
                throw natural(e);
            }
        }
    }
}
