package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.auth.oauth2.AccessToken;
import com.google.auth.oauth2.GoogleCredentials;
import com.google.genai.types.HttpOptions;
import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.bedrock.BedrockClients;
import dev.ratelimit.google.GoogleGenAiClients;
import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.support.Apps;
import dev.ratelimit.support.CloudClients;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import io.micrometer.core.instrument.MeterRegistry;
import java.time.Duration;
import java.util.Date;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.springframework.ai.bedrock.StandInModel;
import org.springframework.context.ConfigurableApplicationContext;
import software.amazon.awssdk.core.SdkBytes;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeAsyncClient;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient;
import software.amazon.awssdk.services.bedrockruntime.model.ConverseResponse;

/** What is particular to Google's and AWS's SDKs. {@link TransportsTest} has what they share with all clients. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(value = 90, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class CloudSdksTest {

    private final FakeProvider provider = FakeProvider.start(Dialect.BEDROCK, Quota.unlimited());

    /** No entry names the provider's URL. */
    private final ConfigurableApplicationContext context = Apps.start("http://127.0.0.1:9", List.of());

    private final Controls controls = context.getBean(Admission.class).controls();

    @BeforeEach
    void reset() {
        provider.reset();
        controls.clear();
    }

    @AfterAll
    void stop() {
        context.close();
        provider.close();
    }

    private List<String> sent(String header) {
        return provider.wireMock().getAllServeEvents().stream()
                .map(event -> event.getRequest().getHeader(header))
                .toList();
    }

    @Test
    @SuppressWarnings("JavaUtilDate") // Google's type.
    void vertexGetsATokenThatIsMadeAfterTheWait() {
        AtomicInteger tokens = new AtomicInteger();
        GoogleCredentials brief = new GoogleCredentials() {
            @Override
            public AccessToken refreshAccessToken() {
                return new AccessToken("ya29." + tokens.incrementAndGet(), new Date());
            }
        };
        com.google.genai.Client client = context.getBean(GoogleGenAiClients.class)
                .cover(com.google.genai.Client.builder()
                        .vertexAI(true)
                        .project("acme")
                        .location("eu")
                        .credentials(brief)
                        .httpOptions(HttpOptions.builder()
                                .baseUrl(provider.baseUrl())
                                .build())
                        .build());
        provider.script(Fault.rateLimited(Duration.ofMillis(20)));
        assertThat(client.async.models.generateContent("m", "hi", null).join().text())
                .isEqualTo("Hello there");
        assertThat(sent("Authorization")).hasSize(2).doesNotHaveDuplicates();
        assertThat(Limiter.scopes(controls))
                .singleElement()
                .extracting(ScopeView::provider, ScopeView::model)
                .containsExactly("gemini", "m");
    }

    @Test
    void geminisEmbeddingsAreCovered() {
        provider.script(Fault.serverError());
        assertThat(context.getBean(GoogleGenAiClients.class)
                        .cover(CloudClients.google(provider.baseUrl()))
                        .models
                        .embedContent("e", List.of("a", "b"), null)
                        .embeddings()
                        .orElseThrow())
                .hasSize(2);
        assertThat(Limiter.scopes(controls).get(0).recentAttempts()).hasSize(2);
    }

    @Test
    void bedrockSignsAfterTheWaitWhichUsesUpNoTimeout() {
        try (BedrockRuntimeClient client = context.getBean(BedrockClients.class)
                .cover(CloudClients.at(provider.baseUrl(), BedrockRuntimeClient.builder())
                        .overrideConfiguration(config -> config.apiCallTimeout(Duration.ofSeconds(4)))
                        .build())) {
            await().ignoreExceptions().until(() -> CloudClients.converse(client, "m") != null);
            provider.reset().script(Fault.rateLimited(Duration.ofSeconds(5)));
            assertThat(client.invokeModel(request -> request.modelId("m")
                                    .body(SdkBytes.fromUtf8String("{}"))
                                    .overrideConfiguration(own -> own.putHeader(CallOptions.PREFIX + "Tenant", "ann")))
                            .sdkHttpResponse()
                            .isSuccessful())
                    .isTrue();
            assertThat(sent("X-Amz-Date")).hasSize(2).doesNotHaveDuplicates();
            assertThat(sent(CallOptions.PREFIX + "Tenant")).containsOnlyNulls();
        }
    }

    @Test
    void anAsynchronousCallSettlesItsTokensAndIsNotSentOnceCancelled() {
        try (BedrockRuntimeAsyncClient client =
                context.getBean(BedrockClients.class).cover(CloudClients.bedrockAsync(provider.baseUrl()))) {
            assertThat(CloudClients.converseStream(client, "tokens")).isEqualTo("Hello there");
            await().until(() -> context.getBean(MeterRegistry.class)
                            .get("ratelimit.tokens")
                            .tags("model", "tokens", "type", "output")
                            .counter()
                            .count()
                    == 2);
            controls.pause(scope -> true, Duration.ofMinutes(1));
            Supplier<CompletableFuture<ConverseResponse>> call =
                    () -> client.converse(request -> request.modelId("tokens").messages(CloudClients.PROMPT));
            call.get().cancel(true);
            CompletableFuture<ConverseResponse> kept = call.get();
            assertThat(controls.queueDepth(Priority.NORMAL)).isOne();
            controls.resume(scope -> true);
            assertThat(kept.join().usage().outputTokens()).isEqualTo(2);
            assertThat(provider.requests()).isEqualTo(2);
        }
    }

    @Test
    void aClientInsideOneOfSpringAisBeansIsCovered() {
        try (BedrockRuntimeClient own = CloudClients.bedrock(provider.baseUrl())) {
            StandInModel model = (StandInModel)
                    context.getAutowireCapableBeanFactory().initializeBean(new StandInModel(own), "model");
            CloudClients.converse(model.client(), "m");
            assertThat(controls.count(scope -> scope.provider().equals("bedrock")))
                    .isOne();
        }
    }
}
