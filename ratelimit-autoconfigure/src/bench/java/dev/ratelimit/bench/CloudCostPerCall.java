package dev.ratelimit.bench;

import com.google.genai.types.HttpOptions;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.bedrock.BedrockClients;
import dev.ratelimit.google.GoogleGenAiClients;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.spring.Fields;
import dev.ratelimit.support.CloudClients;
import dev.ratelimit.testkit.Answers;
import java.io.ByteArrayInputStream;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import okhttp3.OkHttpClient;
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
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.util.unit.DataSize;
import software.amazon.awssdk.http.AbortableInputStream;
import software.amazon.awssdk.http.ExecutableHttpRequest;
import software.amazon.awssdk.http.HttpExecuteRequest;
import software.amazon.awssdk.http.HttpExecuteResponse;
import software.amazon.awssdk.http.SdkHttpClient;
import software.amazon.awssdk.http.SdkHttpResponse;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient;
import software.amazon.awssdk.services.bedrockruntime.model.ContentBlock;
import software.amazon.awssdk.services.bedrockruntime.model.ConverseRequest;
import software.amazon.awssdk.services.bedrockruntime.model.Message;

/** One whole call through Google's and AWS's SDKs to a provider in memory, bare and with the starter. */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(
        value = 1,
        jvmArgsAppend = {"-Xms1g", "-Xmx1g", "-XX:+UseSerialGC"})
@Warmup(iterations = 24, time = 1)
@Measurement(iterations = 5, time = 1)
public class CloudCostPerCall {

    private static final String URL = "http://127.0.0.1:9";

    @Param({"google", "bedrock"})
    public String client;

    @Param({"1KB", "100KB", "10MB"})
    public String load;

    @Param({"bare", "starter"})
    public String stack;

    private Callable<?> call;

    @Setup
    public void build() {
        String prompt =
                "A line of a prompt.\n".repeat((int) DataSize.parse(load).toBytes() / 20);
        Engine engine = new Limiter(new SystemTicker(), BudgetStore.MEMORY, Math::random).engine;
        boolean bare = stack.equals("bare");
        if (client.equals("google")) {
            Wire wire = new Wire(
                    Map.of("content-type", "application/json"), Answers.bytes(Answers.of(":generateContent", false)));
            com.google.genai.Client google = com.google.genai.Client.builder()
                    .apiKey("k")
                    .httpOptions(HttpOptions.builder().baseUrl(URL).build())
                    .build();
            Object api = Fields.read(bare ? google : new GoogleGenAiClients(engine).cover(google), "apiClient");
            new DirectFieldAccessor(api)
                    .setPropertyValue(
                            "httpClient",
                            ((OkHttpClient) Fields.read(api, "httpClient"))
                                    .newBuilder()
                                    .addInterceptor(wire.interceptor())
                                    .build());
            call = () -> google.models.generateContent("m", prompt, null);
        } else {
            BedrockRuntimeClient own = CloudClients.at(URL, BedrockRuntimeClient.builder())
                    .httpClient(new InMemory())
                    .build();
            BedrockRuntimeClient bedrock = bare ? own : new BedrockClients(engine).cover(own);
            ConverseRequest request = ConverseRequest.builder()
                    .modelId("m")
                    .messages(Message.builder()
                            .role("user")
                            .content(ContentBlock.fromText(prompt))
                            .build())
                    .build();
            call = () -> bedrock.converse(request);
        }
    }

    @Benchmark
    public Object call() throws Exception {
        return call.call();
    }

    private static final class InMemory implements SdkHttpClient, ExecutableHttpRequest {

        private final byte[] answer = Answers.bytes(Answers.of("/converse", false));

        @Override
        public ExecutableHttpRequest prepareRequest(HttpExecuteRequest request) {
            return this;
        }

        @Override
        public HttpExecuteResponse call() {
            return HttpExecuteResponse.builder()
                    .response(SdkHttpResponse.builder().statusCode(200).build())
                    .responseBody(AbortableInputStream.create(new ByteArrayInputStream(answer)))
                    .build();
        }

        @Override
        public void abort() {}

        @Override
        public void close() {}
    }
}
