package dev.ratelimit.springai;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOptionsResolver;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.WithCallOptions;
import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.support.Apps;
import dev.ratelimit.testkit.Answers;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.slf4j.MDC;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.chat.client.ChatClientBuilderCustomizer;
import org.springframework.ai.chat.client.ChatClientRequest;
import org.springframework.ai.chat.client.ChatClientResponse;
import org.springframework.ai.chat.client.advisor.api.CallAdvisor;
import org.springframework.ai.chat.client.advisor.api.CallAdvisorChain;
import org.springframework.ai.document.Document;
import org.springframework.ai.openai.OpenAiChatModel;
import org.springframework.ai.openai.OpenAiChatOptions;
import org.springframework.ai.openai.OpenAiEmbeddingModel;
import org.springframework.ai.rag.advisor.RetrievalAugmentationAdvisor;
import org.springframework.ai.tool.annotation.Tool;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.http.ResponseEntity;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** A servlet application with retrieval, tools and asynchronous ingestion. Each call's priority and tenant are noted as it starts. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(value = 90, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class OptionsFollowTheWorkTest {

    private static final String CHAT_MODEL = "chat-model";

    static final class Seen implements RateLimitListener {

        final Queue<String> waits = new ConcurrentLinkedQueue<>();

        @Override
        public void onWait(Wait wait) {
            waits.add((wait.scope().model().equals(CHAT_MODEL) ? "chat " : "embed ") + wait.priority() + " "
                    + wait.tenant() + " " + wait.key());
        }
    }

    @WithCallOptions(tenant = "loader")
    static class Ingestion {

        private final OpenAiEmbeddingModel embeddings;

        Ingestion(OpenAiEmbeddingModel embeddings) {
            this.embeddings = embeddings;
        }

        @Async
        @WithCallOptions(priority = Priority.BACKGROUND)
        CompletableFuture<float[]> annotated() {
            return CompletableFuture.completedFuture(embeddings.embed("a"));
        }

        @Async
        CompletableFuture<float[]> unmarked() {
            return CompletableFuture.completedFuture(embeddings.embed("a"));
        }

        @WithCallOptions(priority = Priority.BACKGROUND)
        Mono<float[]> later() {
            return Mono.fromCallable(() -> embeddings.embed("a"));
        }
    }

    @RestController
    static class Chats {

        private final ChatClient client;
        private final OpenAiEmbeddingModel embeddings;

        Chats(OpenAiChatModel model, OpenAiEmbeddingModel embeddings, ChatClientBuilderCustomizer boots) {
            this.embeddings = embeddings;
            ChatClient.Builder builder = ChatClient.builder(model);
            boots.customize(builder);
            this.client = builder.defaultOptions(OpenAiChatOptions.builder().model(CHAT_MODEL))
                    .defaultAdvisors(RetrievalAugmentationAdvisor.builder()
                            .documentRetriever(query -> List.of(new Document(search())))
                            .build())
                    .defaultTools(this)
                    .build();
        }

        @Tool(description = "Searches")
        String search() {
            return Arrays.toString(embeddings.embed("a"));
        }

        @GetMapping("/stream")
        Flux<String> stream() {
            return client.prompt("hi").stream().content();
        }

        @GetMapping("/call")
        String call() {
            return client.prompt("hi").call().content();
        }
    }

    @Configuration(proxyBeanMethods = false)
    @EnableAsync
    static class Beans {

        @Bean
        CallOptionsResolver user() {
            return () -> RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes request
                    ? CallOptions.defaults().tenant(request.getRequest().getParameter("user"))
                    : null;
        }

        @Bean
        ThreadPoolTaskExecutor taskExecutor() {
            ThreadPoolTaskExecutor executor = new ThreadPoolTaskExecutor();
            executor.setTaskDecorator(task -> () -> {
                MDC.put("decorated", "yes");
                task.run();
            });
            return executor;
        }
    }

    private final FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());

    private final ConfigurableApplicationContext context = Apps.start(
            provider,
            List.of(Seen.class, Ingestion.class, Chats.class, Beans.class),
            "spring.main.web-application-type=servlet",
            "server.port=0",
            "ratelimit.problem-details=true");

    private final Controls controls = context.getBean(Admission.class).controls();
    private final Queue<String> waits = context.getBean(Seen.class).waits;
    private final Chats chats = context.getBean(Chats.class);

    @AfterAll
    void stop() {
        context.close();
        provider.close();
    }

    /** Each call is refused once, so that the listener hears of it, and the model asks for the tool once. */
    private List<String> waitsOf(boolean stream, Supplier<CompletableFuture<?>> work) {
        provider.reset();
        controls.reset(scope -> true);
        chats.call();
        String call =
                "'role':'assistant','tool_calls':[{'index':0,'id':'t','type':'function','function':{'name':'search','arguments':'{}'}}]";
        String body = "{'id':'c','created':1,'model':'m','choices':[{'index':0,'finish_reason':'tool_calls','"
                + (stream ? "delta" : "message") + "':{" + call + "}}]}";
        Fault tool = Fault.of(200, (stream ? "data: " + body + "\n\ndata: [DONE]\n\n" : body).replace('\'', '"'))
                .withHeader("Content-Type", stream ? "text/event-stream" : "application/json");
        Fault busy = Fault.rateLimited(Duration.ofMillis(200));
        Fault embedding = Answers.of("/embeddings", false);
        provider.script(busy, embedding, busy, tool, busy, embedding, busy);
        waits.clear();
        work.get().join();
        return List.copyOf(waits);
    }

    private CompletableFuture<ResponseEntity<String>> get(String path) {
        return WebClient.create("http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port"))
                .get()
                .uri(path)
                .exchangeToMono(response -> response.toEntity(String.class))
                .toFuture();
    }

    @ParameterizedTest
    @ValueSource(strings = {"stream", "call"})
    void aWebRequestsRetrievalModelAndToolsAllGoFirstAsItsUsers(String way) {
        assertThat(waitsOf(way.equals("stream"), () -> get("/" + way + "?user=ann")))
                .hasSizeGreaterThanOrEqualTo(4)
                .containsOnly("embed INTERACTIVE ann null", "chat INTERACTIVE ann null");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void anAdvisorCoversTheWholeChainAndOnlyTheModelGetsItsKey(boolean stream) {
        Queue<RateLimitListener.Wait> told = new ConcurrentLinkedQueue<>();
        ChatClient.ChatClientRequestSpec request = chats.client
                .mutate()
                .defaultAdvisors(
                        new RateLimitAdvisor(CallOptions.of(Priority.NORMAL).tenant("bo")))
                .build()
                .prompt("hi")
                .advisors(new RateLimitAdvisor(
                        CallOptions.of(Priority.BACKGROUND).key("k").onWait(told::add)));
        assertThat(waitsOf(
                        stream,
                        () -> stream
                                ? request.stream().content().collectList().toFuture()
                                : CompletableFuture.completedFuture(
                                        request.call().content())))
                .hasSizeGreaterThanOrEqualTo(4)
                .containsOnly("embed BACKGROUND bo null", "chat BACKGROUND bo k");
        assertThat(told).hasSizeGreaterThanOrEqualTo(4);
    }

    @Test
    void optionsReachExecutorsAndWhatAMethodReturnsAndDoNotStayThere() {
        Ingestion ingestion = context.getBean(Ingestion.class);
        assertThat(waitsOf(false, ingestion::annotated)).containsOnly("embed BACKGROUND loader null");
        assertThat(waitsOf(false, () -> ingestion.later().toFuture())).containsOnly("embed BACKGROUND loader null");
        assertThat(waitsOf(
                        false,
                        () -> CallOptions.of(Priority.BACKGROUND).key("k").apply(ingestion::unmarked)))
                .containsOnly("embed BACKGROUND loader null");
        assertThat(waitsOf(false, ingestion::unmarked)).containsOnly("embed NORMAL loader null");
        assertThat(context.getBean(ThreadPoolTaskExecutor.class)
                        .submitCompletable(() -> MDC.get("decorated"))
                        .join())
                .isEqualTo("yes");
    }

    @Test
    void anSdksRefusalIsAnsweredWithAProblemDetailAndOtherFailuresAreNot() {
        provider.reset();
        controls.reset(scope -> true);
        chats.call();
        controls.pause(scope -> true, Duration.ofDays(2));
        ResponseEntity<String> refused = get("/call?user=ann").join();
        assertThat(refused.getStatusCode().value()).isEqualTo(429);
        assertThat(refused.getBody()).contains("The AI service is busy");
        controls.reset(scope -> true);
        provider.failAlways(Fault.of(400, "{}"));
        assertThat(get("/call?user=ann").join().getStatusCode().value()).isEqualTo(500);
    }

    @Test
    void anAdvisorOfTheApplicationsCanAddOptionsOnTheWay() {
        CallAdvisor naming = new CallAdvisor() {
            @Override
            public ChatClientResponse adviseCall(ChatClientRequest request, CallAdvisorChain chain) {
                return CallOptions.defaults().tenant("acme").apply(() -> chain.nextCall(request));
            }

            @Override
            public String getName() {
                return "naming";
            }

            @Override
            public int getOrder() {
                return 5;
            }
        };
        assertThat(waitsOf(
                        false,
                        () -> CompletableFuture.completedFuture(chats.client
                                .prompt("hi")
                                .advisors(new RateLimitAdvisor(CallOptions.of(Priority.BACKGROUND)), naming)
                                .call()
                                .content())))
                .contains("chat BACKGROUND acme null");
    }

    @Test
    void anExecutorThatOrdersItsTasksStillSeesThem() {
        ThreadPoolTaskExecutor ordering = new ThreadPoolTaskExecutor() {
            @Override
            protected BlockingQueue<Runnable> createQueue(int capacity) {
                return new java.util.concurrent.PriorityBlockingQueue<>(
                        1, Comparator.comparing(task -> ((java.util.concurrent.Future<?>) task).isDone()));
            }
        };
        context.getAutowireCapableBeanFactory().initializeBean(ordering, "ordering");
        CountDownLatch queued = new CountDownLatch(1);
        List<java.util.concurrent.Future<Boolean>> tasks = CallOptions.of(Priority.BACKGROUND)
                .apply(() -> Stream.generate(() -> ordering.submit(() -> queued.await(1, TimeUnit.MINUTES)))
                        .limit(3)
                        .toList());
        queued.countDown();
        assertThat(tasks).allSatisfy(task -> assertThat(task).succeedsWithin(Duration.ofMinutes(1)));
        ordering.shutdown();
    }
}
