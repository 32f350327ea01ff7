package dev.ratelimit.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.resilience4j.bulkhead.Bulkhead;
import io.github.resilience4j.bulkhead.BulkheadConfig;
import io.github.resilience4j.ratelimiter.RateLimiter;
import io.github.resilience4j.ratelimiter.RateLimiterConfig;
import io.github.resilience4j.ratelimiter.RateLimiterRegistry;
import io.github.resilience4j.reactor.bulkhead.operator.BulkheadOperator;
import io.github.resilience4j.reactor.ratelimiter.operator.RateLimiterOperator;
import io.github.resilience4j.reactor.retry.RetryOperator;
import io.github.resilience4j.retry.Retry;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import okhttp3.Interceptor;
import okhttp3.Response;
import okhttp3.ResponseBody;
import okio.Buffer;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.client.ClientHttpRequestInterceptor;
import org.springframework.mock.http.client.reactive.MockClientHttpRequest;
import org.springframework.web.reactive.function.BodyInserters;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.ExchangeFilterFunction;
import org.springframework.web.reactive.function.client.ExchangeStrategies;
import reactor.core.publisher.Mono;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The baseline: a Resilience4j limiter, bulkhead and retry, a timer, and Jackson trees for the model and the usage. */
final class HandMade {

    private final JsonMapper json = new JsonMapper();
    private final ExchangeStrategies strategies = ExchangeStrategies.withDefaults();
    private final MeterRegistry meters = new SimpleMeterRegistry();
    private final RateLimiterRegistry limiters = RateLimiterRegistry.of(RateLimiterConfig.custom()
            .limitForPeriod(1_000_000_000)
            .limitRefreshPeriod(Duration.ofSeconds(1))
            .build());
    private final Bulkhead bulkhead =
            Bulkhead.of("llm", BulkheadConfig.custom().maxConcurrentCalls(1000).build());
    private final Retry retry = Retry.ofDefaults("llm");

    private String model(byte[] body) {
        return json.readTree(body).path("model").asString();
    }

    private void usage(String model, byte[] body, boolean stream) {
        Stream<JsonNode> payloads = stream
                ? new String(body, UTF_8)
                        .lines()
                        .filter(line -> line.startsWith("data: {"))
                        .map(line -> json.readTree(line.substring(6)))
                : Stream.of(json.readTree(body));
        payloads.map(payload -> payload.path("usage"))
                .filter(JsonNode::isObject)
                .forEach(usage -> meters.counter("llm.tokens", "model", model)
                        .increment(usage.path("total_tokens").asDouble()));
    }

    private static byte[] bytes(DataBuffer buffer) {
        byte[] bytes = new byte[buffer.readableByteCount()];
        buffer.read(bytes);
        return bytes;
    }

    ExchangeFilterFunction filter(boolean stream) {
        return (request, next) -> {
            MockClientHttpRequest copy = new MockClientHttpRequest(request.method(), request.url());
            return request.writeTo(copy, strategies)
                    .then(Mono.defer(() -> DataBufferUtils.join(copy.getBody())))
                    .map(HandMade::bytes)
                    .flatMap(body -> {
                        String model = model(body);
                        Timer.Sample sample = Timer.start(meters);
                        return next.exchange(ClientRequest.from(request)
                                        .body(BodyInserters.fromValue(body))
                                        .build())
                                .transformDeferred(BulkheadOperator.of(bulkhead))
                                .transformDeferred(RateLimiterOperator.of(limiters.rateLimiter(model)))
                                .transformDeferred(RetryOperator.of(retry))
                                .map(response -> response.mutate()
                                        .body(content -> DataBufferUtils.join(content)
                                                .map(HandMade::bytes)
                                                .doOnNext(all -> usage(model, all, stream))
                                                .<DataBuffer>map(DefaultDataBufferFactory.sharedInstance::wrap)
                                                .flux())
                                        .build())
                                .doFinally(signal -> sample.stop(meters.timer("llm.calls", "model", model)));
                    });
        };
    }

    private <T> T guarded(String model, Callable<T> call) throws IOException {
        try {
            return meters.timer("llm.calls", "model", model)
                    .recordCallable(Retry.decorateCallable(
                            retry,
                            RateLimiter.decorateCallable(
                                    limiters.rateLimiter(model), Bulkhead.decorateCallable(bulkhead, call))));
        } catch (Exception e) {
            throw new IOException(e);
        }
    }

    ClientHttpRequestInterceptor restInterceptor(boolean stream) {
        return (request, body, execution) -> {
            String model = model(body);
            try (var response = guarded(model, () -> execution.execute(request, body))) {
                byte[] answer = response.getBody().readAllBytes();
                usage(model, answer, stream);
                return new Buffered(
                        response.getStatusCode(),
                        response.getStatusText(),
                        response.getHeaders(),
                        new ByteArrayInputStream(answer));
            }
        };
    }

    private record Buffered(
            HttpStatusCode getStatusCode, String getStatusText, HttpHeaders getHeaders, InputStream getBody)
            implements org.springframework.http.client.ClientHttpResponse {
        @Override
        public void close() {}
    }

    Interceptor okHttpInterceptor(boolean stream) {
        return chain -> {
            Buffer body = new Buffer();
            chain.request().body().writeTo(body);
            String model = model(body.readByteArray());
            Response response = guarded(model, () -> chain.proceed(chain.request()));
            byte[] answer = response.body().bytes();
            usage(model, answer, stream);
            return response.newBuilder()
                    .body(ResponseBody.create(answer, response.body().contentType()))
                    .build();
        };
    }
}
