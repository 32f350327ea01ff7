package dev.ratelimit.bench;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.bedrock.BedrockClients;
import dev.ratelimit.google.GoogleGenAiClients;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.support.CloudClients;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.springframework.ai.chat.prompt.Prompt;
import org.springframework.ai.google.genai.GoogleGenAiChatModel;
import org.springframework.ai.google.genai.GoogleGenAiChatOptions;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeAsyncClient;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient;

/** A batch against a hidden limit through Google's and AWS's SDKs, without and with the starter. */
final class Clouds {

    private static final int CALLS = 400;
    private static final int AT_ONCE = 48;
    private static final Duration LATENCY = Duration.ofMillis(600);
    private static final Quota QUOTA = Quota.perMinute(600, 0).withBurstSeconds(3);

    private Clouds() {}

    static void run() {
        System.out.println("| Client | Starter | Lost | Refused | Time over ideal |");
        for (String client : List.of("Spring AI Google", "Bedrock", "Bedrock, streamed")) {
            Stream.of(false, true).forEach(starter -> measure(client, starter));
        }
    }

    private static void measure(String client, boolean starter) {
        try (FakeProvider provider = FakeProvider.start(
                        client.startsWith("Bedrock") ? Dialect.BEDROCK : Dialect.GEMINI, QUOTA)
                .latency(LATENCY, LATENCY)) {
            UnaryOperator<String> send = sender(
                    client,
                    provider.baseUrl(),
                    starter ? new Limiter(new SystemTicker(), BudgetStore.MEMORY, Math::random).engine : null);
            requireNonNull(send.apply("warm-up"));
            long start = System.nanoTime();
            long lost = Flux.range(0, CALLS)
                    .flatMap(
                            call -> Mono.fromCallable(() -> send.apply("m"))
                                    .subscribeOn(Schedulers.fromExecutor(BlockingCall.HELPERS))
                                    .thenReturn(true)
                                    .onErrorReturn(false),
                            AT_ONCE)
                    .filter(answered -> !answered)
                    .count()
                    .block();
            double ideal = (CALLS - 30) / 10.0 + Ticker.seconds(LATENCY);
            System.out.printf(
                    Locale.ROOT,
                    "| %s | %s | %d | %.1f%% | %s |%n",
                    client,
                    starter ? "with" : "without",
                    lost,
                    100.0 * provider.refused() / CALLS,
                    lost > 0
                            ? "unfinished"
                            : String.format(Locale.ROOT, "%.2f", (System.nanoTime() - start) / 1e9 / ideal));
        }
    }

    private static UnaryOperator<String> sender(String client, String url, Engine engine) {
        if (client.equals("Bedrock")) {
            BedrockRuntimeClient bedrock = engine == null
                    ? CloudClients.bedrock(url)
                    : new BedrockClients(engine).cover(CloudClients.bedrock(url));
            return model -> CloudClients.converse(bedrock, model);
        }
        if (client.startsWith("Bedrock")) {
            BedrockRuntimeAsyncClient bedrock = engine == null
                    ? CloudClients.bedrockAsync(url)
                    : new BedrockClients(engine).cover(CloudClients.bedrockAsync(url));
            return model -> CloudClients.converseStream(bedrock, model);
        }
        com.google.genai.Client google = com.google.genai.Client.builder()
                .apiKey("k")
                .httpOptions(com.google.genai.types.HttpOptions.builder()
                        .baseUrl(url)
                        .build())
                .build();
        GoogleGenAiChatModel chat = GoogleGenAiChatModel.builder()
                .genAiClient(engine == null ? google : new GoogleGenAiClients(engine).cover(google))
                .build();
        return model -> chat.call(new Prompt(
                        "hi", GoogleGenAiChatOptions.builder().model(model).build()))
                .toString();
    }
}
