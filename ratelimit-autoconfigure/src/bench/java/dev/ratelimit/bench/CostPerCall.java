package dev.ratelimit.bench;

import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.okhttp.RateLimitOkHttpInterceptor;
import dev.ratelimit.restclient.RateLimitInterceptor;
import dev.ratelimit.webclient.RateLimitFilter;
import java.io.OutputStream;
import java.net.URI;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import okio.Okio;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.http.MediaType;
import org.springframework.util.unit.DataSize;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.WebClient;

/** One whole call through each client: bare, with the hand-made stack, and with the starter. */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(
        value = 1,
        jvmArgsAppend = {"-Xms1g", "-Xmx1g", "-XX:+UseSerialGC"})
@Warmup(iterations = 24, time = 1)
@Measurement(iterations = 5, time = 1)
public class CostPerCall {

    @Param({"webclient", "restclient", "okhttp"})
    public String client;

    @Param({"1KB", "100KB", "10MB", "stream"})
    public String load;

    @Param({"bare", "handmade", "starter"})
    public String stack;

    private Callable<?> call;

    @Setup
    public void build() {
        boolean stream = load.equals("stream");
        byte[] body = Wire.request(stream ? 1024 : (int) DataSize.parse(load).toBytes());
        Wire wire = Wire.of(stream ? 10_000 : 0);
        Engine engine = new Limiter(new SystemTicker(), BudgetStore.MEMORY, Math::random).engine;
        HandMade handMade = new HandMade();
        boolean ours = stack.equals("starter");
        boolean bare = stack.equals("bare");
        String key = "Bearer sk-proj-" + "k".repeat(150);
        URI uri = URI.create(Wire.URL);
        switch (client) {
            case "webclient" -> {
                WebClient.Builder builder = WebClient.builder().clientConnector(wire.connector());
                WebClient web = (bare
                                ? builder
                                : builder.filter(ours ? new RateLimitFilter(engine) : handMade.filter(stream)))
                        .build();
                call = () -> web.post()
                        .uri(uri)
                        .header("Authorization", key)
                        .contentType(MediaType.APPLICATION_JSON)
                        .bodyValue(body)
                        .retrieve()
                        .bodyToFlux(DataBuffer.class)
                        .count()
                        .block();
            }
            case "restclient" -> {
                RestClient.Builder builder = RestClient.builder().requestFactory(wire.factory());
                RestClient rest = (bare
                                ? builder
                                : builder.requestInterceptor(
                                        ours ? new RateLimitInterceptor(engine) : handMade.restInterceptor(stream)))
                        .build();
                call = () -> rest.post()
                        .uri(uri)
                        .header("Authorization", key)
                        .contentType(MediaType.APPLICATION_JSON)
                        .body(body)
                        .exchange(
                                (request, response) -> response.getBody().transferTo(OutputStream.nullOutputStream()));
            }
            default -> {
                OkHttpClient.Builder builder = new OkHttpClient.Builder();
                OkHttpClient okHttp = (bare
                                ? builder
                                : builder.addInterceptor(
                                        ours
                                                ? new RateLimitOkHttpInterceptor(engine)
                                                : handMade.okHttpInterceptor(stream)))
                        .addInterceptor(wire.interceptor())
                        .build();
                Request request = new Request.Builder()
                        .url(Wire.URL)
                        .header("Authorization", key)
                        .post(RequestBody.create(body, okhttp3.MediaType.get("application/json")))
                        .build();
                call = () -> {
                    try (Response response = okHttp.newCall(request).execute()) {
                        return response.body().source().readAll(Okio.blackhole());
                    }
                };
            }
        }
    }

    @Benchmark
    public Object call() throws Exception {
        return call.call();
    }
}
