package dev.ratelimit.langchain4j;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import dev.langchain4j.exception.HttpException;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.internal.call.SyntheticRefusal;
import dev.ratelimit.webclient.RateLimitFilter;
import java.io.IOException;
import java.net.Authenticator;
import java.net.CookieHandler;
import java.net.ProxySelector;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpHeaders;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executor;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;
import javax.net.ssl.SSLSession;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.HttpMethod;
import org.springframework.http.client.reactive.JdkClientHttpConnector;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFunctions;
import org.springframework.web.reactive.function.client.ExchangeStrategies;
import org.springframework.web.reactive.function.client.WebClientRequestException;
import reactor.adapter.JdkFlowAdapter;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;
import reactor.core.scheduler.Schedulers;

/** The JDK client under LangChain4j's, which is the last place where an error's headers can still be seen. */
final class LimitedJdkClient extends HttpClient {

    private static final ExchangeStrategies RAW = ExchangeStrategies.empty().build();

    private final HttpClient secure;
    private final HttpClient plain;
    private final RateLimitFilter filter;

    LimitedJdkClient(RateLimitFilter filter, @Nullable Duration connectTimeout) {
        HttpClient.Builder builder = HttpClient.newBuilder();
        if (connectTimeout != null) {
            builder.connectTimeout(connectTimeout);
        }
        this.filter = filter;
        this.secure = builder.build();
        // As LangChain4j does: local model servers stumble over an upgrade to HTTP/2.
        this.plain = builder.version(Version.HTTP_1_1).build();
    }

    @Override
    public <T> HttpResponse<T> send(HttpRequest request, HttpResponse.BodyHandler<T> handler)
            throws IOException, InterruptedException {
        CompletableFuture<HttpResponse<T>> response = start(request, handler, true);
        try {
            return response.get();
        } catch (InterruptedException e) {
            response.cancel(true);
            throw e;
        } catch (ExecutionException e) {
            if (e.getCause() instanceof RuntimeException unchecked) {
                throw unchecked;
            }
            throw e.getCause() instanceof IOException io ? io : new IOException(e.getCause());
        }
    }

    @Override
    public <T> CompletableFuture<HttpResponse<T>> sendAsync(HttpRequest request, HttpResponse.BodyHandler<T> handler) {
        return start(request, handler, false);
    }

    private <T> CompletableFuture<HttpResponse<T>> start(
            HttpRequest request, HttpResponse.BodyHandler<T> handler, boolean blocking) {
        JdkClientHttpConnector connector =
                new JdkClientHttpConnector(request.uri().getScheme().equalsIgnoreCase("http") ? plain : secure);
        request.timeout().ifPresent(connector::setReadTimeout);
        ClientRequest.Builder translated = ClientRequest.create(HttpMethod.valueOf(request.method()), request.uri())
                .headers(headers -> request.headers().map().forEach(headers::addAll));
        // LangChain4j repeats a call that its caller waits for, and never a stream.
        if (blocking) {
            translated.attribute(RateLimitFilter.RETRIES_BY_ITSELF, true);
        }
        request.bodyPublisher()
                .filter(body -> body.contentLength() != 0)
                .ifPresent(body -> translated.body((message, context) -> {
                    if (body.contentLength() > 0) {
                        message.getHeaders().setContentLength(body.contentLength());
                    }
                    return message.writeWith(
                            JdkFlowAdapter.flowPublisherToFlux(body).map(message.bufferFactory()::wrap));
                }));
        return filter.filter(translated.build(), ExchangeFunctions.create(connector, RAW))
                .<HttpResponse<T>>flatMap(response ->
                        response.statusCode().isError() ? error(response) : read(request, response, handler))
                // LangChain4j parses a stream, blocking, on the thread that completes the future.
                .publishOn(Schedulers.fromExecutor(BlockingCall.HELPERS))
                .onErrorMap(LimitedJdkClient::natural)
                .toFuture();
    }

    private static Throwable natural(Throwable failure) {
        if (failure instanceof RateLimitException refusal) {
            return refusal.outcome()
                    .attachTo(new HttpException(
                            SyntheticRefusal.STATUS, new String(SyntheticRefusal.body(refusal), UTF_8)));
        }
        Throwable cause = failure instanceof WebClientRequestException
                ? requireNonNullElse(failure.getCause(), failure)
                : failure;
        return cause.equals(failure)
                ? failure
                : CallOutcome.from(failure)
                        .map(outcome -> outcome.attachTo(cause))
                        .orElse(cause);
    }

    private static <T> Mono<HttpResponse<T>> error(ClientResponse response) {
        return DataBufferUtils.join(response.body((message, context) -> message.getBody()))
                .map(buffer -> {
                    String text = buffer.toString(UTF_8);
                    DataBufferUtils.release(buffer);
                    return text;
                })
                .defaultIfEmpty("")
                .flatMap(text -> {
                    HttpException error =
                            new HttpException(response.statusCode().value(), text);
                    return Mono.error(CallOutcome.fromHeader(
                                    response.headers().asHttpHeaders().getFirst(CallOutcome.HEADER))
                            .map(outcome -> outcome.attachTo(error))
                            .orElse(error));
                });
    }

    private static <T> Mono<HttpResponse<T>> read(
            HttpRequest request, ClientResponse response, HttpResponse.BodyHandler<T> handler) {
        Map<String, List<String>> all = new HashMap<>();
        response.headers().asHttpHeaders().forEach(all::put);
        Head info =
                new Head(response.statusCode().value(), HttpHeaders.of(all, (name, value) -> true), Version.HTTP_1_1);
        HttpResponse.BodySubscriber<T> subscriber = handler.apply(info);
        Sinks.Empty<Void> left = Sinks.empty();
        JdkFlowAdapter.publisherToFlowPublisher(response.body((message, context) -> message.getBody())
                        .map(buffer -> {
                            ByteBuffer bytes = ByteBuffer.allocate(buffer.readableByteCount());
                            buffer.toByteBuffer(bytes);
                            DataBufferUtils.release(buffer);
                            return List.of(bytes);
                        })
                        .takeUntilOther(left.asMono()))
                .subscribe(subscriber);
        CompletableFuture<T> read = subscriber.getBody().toCompletableFuture();
        return Mono.<HttpResponse<T>>fromCompletionStage(read.thenApply(body -> new Answer<>(
                        info.statusCode,
                        request,
                        info.headers,
                        body,
                        request.uri(),
                        info.version,
                        Optional.empty(),
                        Optional.empty())))
                .doOnCancel(() -> {
                    // A body that has been handed over is its reader's to close.
                    if (!read.isDone()) {
                        left.tryEmitEmpty();
                    }
                });
    }

    private record Head(int statusCode, HttpHeaders headers, Version version) implements HttpResponse.ResponseInfo {}

    private record Answer<T>(
            int statusCode,
            HttpRequest request,
            HttpHeaders headers,
            T body,
            URI uri,
            Version version,
            Optional<HttpResponse<T>> previousResponse,
            Optional<SSLSession> sslSession)
            implements HttpResponse<T> {}

    @Override
    public <T> CompletableFuture<HttpResponse<T>> sendAsync(
            HttpRequest request, HttpResponse.BodyHandler<T> handler, HttpResponse.PushPromiseHandler<T> pushes) {
        return sendAsync(request, handler);
    }

    @Override
    public Optional<CookieHandler> cookieHandler() {
        return secure.cookieHandler();
    }

    @Override
    public Optional<Duration> connectTimeout() {
        return secure.connectTimeout();
    }

    @Override
    public Redirect followRedirects() {
        return secure.followRedirects();
    }

    @Override
    public Optional<ProxySelector> proxy() {
        return secure.proxy();
    }

    @Override
    public SSLContext sslContext() {
        return secure.sslContext();
    }

    @Override
    public SSLParameters sslParameters() {
        return secure.sslParameters();
    }

    @Override
    public Optional<Authenticator> authenticator() {
        return secure.authenticator();
    }

    @Override
    public Version version() {
        return secure.version();
    }

    @Override
    public Optional<Executor> executor() {
        return secure.executor();
    }
}
