package dev.ratelimit.springai;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.support.Apps;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.ai.anthropic.AnthropicChatModel;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.chat.model.ChatModel;
import org.springframework.ai.chat.prompt.Prompt;
import org.springframework.ai.ollama.OllamaChatModel;
import org.springframework.ai.openai.OpenAiChatModel;
import org.springframework.ai.openai.OpenAiEmbeddingModel;
import org.springframework.context.ConfigurableApplicationContext;
import reactor.core.Disposable;

@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(value = 90, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class SpringAiTest {

    private final FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
    /** The starter's own entry is for another path, so the base URLs have to come from Spring AI's properties. */
    private final ConfigurableApplicationContext context = Apps.start(
            provider,
            List.of(),
            "ratelimit.providers.fake.base-url=" + provider.baseUrl() + "/elsewhere",
            "spring.ai.openai.timeout=4s",
            "spring.ai.openai.chat.timeout=4s",
            "spring.ai.anthropic.timeout=4s",
            "spring.ai.ollama.chat.model=m");

    private final Controls controls = context.getBean(Admission.class).controls();

    Stream<Named<ChatModel>> models() {
        return Stream.of(OpenAiChatModel.class, AnthropicChatModel.class, OllamaChatModel.class)
                .map(type -> Named.of(type.getSimpleName(), context.getBean(type)));
    }

    @BeforeEach
    void reset() {
        provider.reset();
        controls.reset(scope -> true);
    }

    @AfterAll
    void stop() {
        context.close();
        provider.close();
    }

    @ParameterizedTest
    @MethodSource("models")
    void timeInTheQueueDoesNotUseUpTheCallTimeout(ChatModel model) {
        await().ignoreExceptions().until(() -> model.call("warm up") != null);
        provider.reset().script(Fault.rateLimited(Duration.ofSeconds(5)));
        assertThat(model.call("hi")).isEqualTo("Hello there");
        assertThat(provider.requests()).isEqualTo(2);
    }

    @ParameterizedTest
    @MethodSource("models")
    void waitingStreamsLeaveRoomForChatAndAreNotSentOnceDisposed(ChatModel model) {
        model.stream(new Prompt("warm up")).blockLast();
        provider.reset();
        controls.pause(scope -> true, Duration.ofMinutes(1));
        ChatClient chat = ChatClient.create(model);
        List<Disposable> batch = Stream.generate(() ->
                        chat
                                .prompt("batch")
                                .advisors(new RateLimitAdvisor(CallOptions.of(Priority.BACKGROUND)))
                                .stream()
                                .content()
                                .subscribe(text -> {}, error -> {}))
                .limit(100)
                .toList();
        await().until(() -> controls.queueDepth(Priority.BACKGROUND) == 100);
        CompletableFuture<String> turn = chat
                .prompt("chat")
                .advisors(new RateLimitAdvisor(
                        CallOptions.of(Priority.INTERACTIVE).deadline(Duration.ofMinutes(5))))
                .stream()
                .content()
                .collect(Collectors.joining())
                .toFuture();
        await().until(() -> controls.queueDepth(Priority.INTERACTIVE) == 1);
        batch.forEach(Disposable::dispose);
        await().until(() -> controls.queueDepth(Priority.BACKGROUND) == 0);
        controls.resume(scope -> true);
        assertThat(turn.join()).isEqualTo("Hello there");
        assertThat(provider.requests()).isOne();
    }

    @Test
    void embeddingsAreCovered() {
        provider.script(Fault.rateLimited(Duration.ofMillis(10)));
        assertThat(context.getBean(OpenAiEmbeddingModel.class).embed("hi")).containsExactly(0.6f, 0.8f);
        assertThat(Limiter.scopes(controls))
                .filteredOn(scope -> scope.model().contains("embedding"))
                .singleElement()
                .satisfies(scope -> assertThat(scope.recentAttempts()).hasSize(2));
    }

    @Test
    void theAnthropicModelsKeyNamesItsAccountAndOpensItsPool() {
        try (ConfigurableApplicationContext pooled = Apps.start(
                provider,
                List.of(),
                "ratelimit.providers.fake.type=anthropic",
                "ratelimit.providers.fake.accounts[0].name=team",
                "ratelimit.providers.fake.accounts[0].api-keys=key-a",
                "ratelimit.providers.fake.pool[0].api-key=key-a",
                "ratelimit.providers.fake.pool[1].api-key=key-b")) {
            provider.script(Fault.noCredit());

            assertThat(pooled.getBean(AnthropicChatModel.class).call("hi")).isEqualTo("Hello there");

            assertThat(provider.wireMock().getAllServeEvents())
                    .extracting(event -> event.getRequest().getHeader("x-api-key") + ", "
                            + event.getRequest().getHeader("Authorization"))
                    .containsExactly("key-b, null", "null, Bearer key-a");
            assertThat(pooled.getBean(Admission.class)
                            .controls()
                            .count(scope -> scope.account().equals("team")))
                    .isOne();
        }
    }
}
