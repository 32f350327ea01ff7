package dev.ratelimit;

import static org.assertj.core.api.Assertions.assertThat;

import com.anthropic.client.AnthropicClient;
import com.anthropic.client.okhttp.AnthropicOkHttpClient;
import com.google.genai.Client;
import com.openai.client.OpenAIClient;
import com.openai.client.okhttp.OpenAIOkHttpClient;
import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.openai.OpenAiChatModel;
import dev.ratelimit.anthropic.RateLimitAnthropicInterceptor;
import dev.ratelimit.bedrock.BedrockClients;
import dev.ratelimit.google.GoogleGenAiClients;
import dev.ratelimit.langchain4j.LangChain4jClients;
import dev.ratelimit.okhttp.RateLimitOkHttpInterceptor;
import dev.ratelimit.poll.Poll;
import dev.ratelimit.poll.PollPlan;
import dev.ratelimit.poll.Poller;
import dev.ratelimit.provider.ProviderType;
import dev.ratelimit.restclient.RateLimitInterceptor;
import dev.ratelimit.springai.RateLimitAdvisor;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import dev.ratelimit.webclient.RateLimitFilter;
import io.micrometer.context.ContextRegistry;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.document.Document;
import org.springframework.ai.embedding.EmbeddingModel;
import org.springframework.ai.vectorstore.VectorStore;
import org.springframework.context.annotation.Bean;
import org.springframework.retry.RetryPolicy;
import org.springframework.retry.backoff.SleepingBackOffPolicy;
import org.springframework.retry.backoff.UniformRandomBackOffPolicy;
import org.springframework.retry.policy.MaxAttemptsRetryPolicy;
import org.springframework.scheduling.annotation.Async;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeAsyncClient;

/** Every Java block in the docs stands here too, or in a test that runs it, so the build compiles it. */
class DocSnippetsTest {

    @Test
    void everyJavaBlockInTheDocsIsCompiled() throws IOException {
        StringBuilder tests = new StringBuilder();
        for (String test : List.of("DocSnippetsTest", "SellPlansTest", "BatchesTest")) {
            tests.append(Files.readString(Path.of("src/test/java/dev/ratelimit/" + test + ".java")));
        }
        String compiled = tests.toString().replaceAll("\\s", "");
        StringBuilder docs = new StringBuilder(Files.readString(Path.of("../README.md")));
        try (DirectoryStream<Path> pages = Files.newDirectoryStream(Path.of("../docs"), "*.md")) {
            for (Path page : pages) {
                docs.append(Files.readString(page));
            }
        }
        assertThat(Pattern.compile("(?s)```java\\R(.*?)```")
                        .matcher(docs)
                        .results()
                        .map(block -> block.group(1).replaceAll("\\s", "")))
                .hasSizeGreaterThan(10)
                .allMatch(compiled::contains);
    }

    /** Never run: only compiled. */
    public abstract static class Snippets {
        static final FakeProvider PROVIDER =
                FakeProvider.start(Dialect.OPENAI, Quota.perMinute(600, 90_000).withFilled(0.1));

        @DynamicPropertySource
        static void provider(DynamicPropertyRegistry properties) {
            properties.add("ratelimit.providers.fake.base-url", PROVIDER::baseUrl);
        }

        abstract String converse();

        ChatClient chatClient;
        VectorStore vectorStore;

        @Async
        @WithCallOptions(priority = Priority.BACKGROUND)
        public void ingest(List<Document> chunks) {
            vectorStore.add(chunks);
        }

        @GetMapping("/ask")
        public Flux<String> ask(String question) {
            return chatClient.prompt(question).stream().content();
        }

        @WithCallOptions(deadline = "20s")
        public String answer(String question) {
            return chatClient.prompt(question).call().content();
        }

        List<?> guides(
                EmbeddingModel embeddingModel,
                Consumer<String> status,
                RateLimits limits,
                Throwable error,
                GoogleGenAiClients googleGenAiClients,
                BedrockClients bedrockClients,
                String apiKey) {
            String summary = chatClient
                    .prompt("Summarise the day")
                    .advisors(new RateLimitAdvisor(CallOptions.of(Priority.BACKGROUND)))
                    .call()
                    .content();
            float[] vector = CallOptions.of(Priority.BACKGROUND).apply(() -> embeddingModel.embed("text"));
            CallOptions telling = CallOptions.defaults().onWait(wait -> {
                WaitEstimate expected = wait.expected();
                status.accept(
                        expected.source() == TimeSource.PROVIDER
                                ? "About " + expected.duration().toSeconds() + " s"
                                : "Waiting for the AI service");
            });
            Flux<String> reply = chatClient.prompt("Hello").advisors(new RateLimitAdvisor(telling)).stream()
                    .content();
            WaitEstimate before =
                    limits.estimate(CallSpec.of("openai", "gpt-4.1").withTokens(8000, 500));
            String message = CallOutcome.from(error)
                    .map(CallOutcome::refusal)
                    .map(refusal -> refusal.userMessage(Instant.now()))
                    .orElse("Something went wrong.");

            Client gemini =
                    googleGenAiClients.cover(Client.builder().apiKey(apiKey).build());
            BedrockRuntimeAsyncClient bedrock = bedrockClients.cover(BedrockRuntimeAsyncClient.create());
            return List.of(summary, vector, reply, before, message, gemini, bedrock);
        }

        @Bean
        RetryPolicy rateLimitRetryPolicy() {
            return new MaxAttemptsRetryPolicy(8);
        }

        @Bean
        SleepingBackOffPolicy<?> rateLimitBackOffPolicy() {
            return new UniformRandomBackOffPolicy();
        }

        void context(ThreadLocal<String> currentUser) {
            ContextRegistry.getInstance().registerThreadLocalAccessor("user", currentUser);
        }

        abstract boolean isThrottling(Exception error);

        abstract void show(String key, Instant time);

        abstract void store(String id, Instant due);

        List<?> calls(WebClient webClient, RateLimits limits) {
            CallOptions chat = CallOptions.of(Priority.INTERACTIVE).deadline(Duration.ofSeconds(20));
            webClient.post().headers(headers -> headers.setAll(chat.headers()));
            limits.cancel(CallOptions.defaults().key("draft-17"));

            RateLimitListener listener = new RateLimitListener() {
                @Override
                public void onWait(Wait wait) {
                    show(wait.key(), wait.availableAt());
                }
            };
            ProviderType acme =
                    ProviderType.named("acme").hosts("*.acme.example").errorCode("E_WALLET", Diagnosis.Kind.BILLING);
            return List.of(listener, acme);
        }

        List<?> spring(RateLimitFilter rateLimitFilter, RateLimitInterceptor rateLimitInterceptor) {
            WebClient web = WebClient.builder().filter(rateLimitFilter).build();
            RestClient rest = RestClient.builder()
                    .requestInterceptor(rateLimitInterceptor)
                    .build();
            return List.of(web, rest);
        }

        List<?> others(
                String apiKey,
                RateLimitOkHttpInterceptor okHttpInterceptor,
                RateLimitAnthropicInterceptor anthropicInterceptor,
                LangChain4jClients langChain4jClients,
                RateLimits limits)
                throws Exception {
            OpenAIClient openAi = OpenAIOkHttpClient.builder()
                    .apiKey(apiKey)
                    .addInterceptor(okHttpInterceptor)
                    .build();
            AnthropicClient anthropic = AnthropicOkHttpClient.builder()
                    .apiKey(apiKey)
                    .addInterceptor(anthropicInterceptor)
                    .build();
            ChatModel model = OpenAiChatModel.builder()
                    .apiKey(apiKey)
                    .httpClientBuilder(langChain4jClients.builder())
                    .build();
            String text = limits.call(
                    CallSpec.of("bedrock", "claude").withTokens(1200, 400),
                    () -> converse(),
                    result -> Reply.success(1200, 90),
                    error -> isThrottling(error) ? Reply.error(429, error.getMessage()) : null);
            return List.of(
                    openAi,
                    anthropic,
                    model,
                    text,
                    org.springframework.ai.openai.OpenAiChatModel.builder()
                            .httpClientBuilderCustomizer(http -> http.interceptor(okHttpInterceptor)));
        }

        Object jobs(Poller poller, WebClient webClient, String id) {
            Poll<String> poll = poller.start(
                    PollPlan.until(Instant.now().plus(Duration.ofHours(24))),
                    webClient.get().uri("/v1/batches/{id}", id).retrieve().bodyToMono(String.class),
                    status -> status.contains("completed"));
            poll.onDue(due -> store(id, due));
            Mono<String> finished = poll.result();
            PROVIDER.script(Fault.rateLimited(Duration.ofSeconds(1)), Fault.overloaded());
            assertThat(PROVIDER.refused()).isZero();
            return finished;
        }
    }
}
