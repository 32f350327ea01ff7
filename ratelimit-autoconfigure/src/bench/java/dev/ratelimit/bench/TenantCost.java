package dev.ratelimit.bench;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CapPeriod;
import dev.ratelimit.TenantLimits;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.restclient.RateLimitInterceptor;
import java.io.OutputStream;
import java.math.BigDecimal;
import java.net.URI;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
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
import org.springframework.http.MediaType;
import org.springframework.web.client.RestClient;

/** One whole call of 1 KB through RestClient, for tenants in turn: with no caps, configured ones, and a resolver's. */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(
        value = 1,
        jvmArgsAppend = {"-Xms256m", "-Xmx256m", "-XX:+UseSerialGC"})
@Warmup(iterations = 20, time = 1)
@Measurement(iterations = 10, time = 1)
public class TenantCost {
    private static final URI URL = URI.create(Wire.URL);

    @Param({"none", "configured", "resolver"})
    public String caps;

    @Param({"100", "100000"})
    public int tenants;

    private final byte[] body = Wire.request(1024);
    private CallOptions[] options;
    private RestClient client;
    private int next;

    @Setup
    public void build() {
        Limiter limiter = new Limiter(
                new SystemTicker(),
                BudgetStore.MEMORY,
                Math::random,
                caps.equals("none")
                        ? new String[0]
                        : new String[] {
                            "per-tenant.tokens=9000000000000", "per-tenant.spend=9000000", "per-tenant.period=month",
                            "prices[0].model=gpt", "prices[0].input=0.4", "prices[0].output=1.6"
                        });
        if (caps.equals("resolver")) {
            limiter.engine
                    .settings()
                    .tenants()
                    .resolveWith(
                            tenant -> TenantLimits.NONE
                                    .tokens(9_000_000_000_000L, CapPeriod.MONTH)
                                    .spend(BigDecimal.valueOf(9_000_000), CapPeriod.MONTH),
                            BlockingCall.HELPERS);
        }
        options = IntStream.range(0, tenants)
                .mapToObj(i -> CallOptions.defaults().tenant("tenant-" + i))
                .toArray(CallOptions[]::new);
        client = RestClient.builder()
                .requestFactory(Wire.of(0).factory())
                .requestInterceptor(new RateLimitInterceptor(limiter.engine))
                .build();
    }

    @Benchmark
    public Object call() {
        next = (next + 1) % tenants;
        return options[next].apply(() -> client.post()
                .uri(URL)
                .header("Authorization", "Bearer key")
                .contentType(MediaType.APPLICATION_JSON)
                .body(body)
                .exchange((request, response) -> response.getBody().transferTo(OutputStream.nullOutputStream())));
    }
}
