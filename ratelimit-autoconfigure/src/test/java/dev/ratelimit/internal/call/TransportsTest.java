package dev.ratelimit.internal.call;

import static com.github.tomakehurst.wiremock.client.WireMock.aResponse;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import com.github.tomakehurst.wiremock.client.WireMock;
import com.github.tomakehurst.wiremock.stubbing.ServeEvent;
import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.CallSpec;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimits;
import dev.ratelimit.Refusal;
import dev.ratelimit.Reply;
import dev.ratelimit.TimeSource;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.okhttp.RateLimitOkHttpInterceptor;
import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Client;
import dev.ratelimit.testkit.Answers;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import okhttp3.Request;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.WebClient;

/** The same behaviour through every client library, counted on the wire. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(value = 90, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class TransportsTest {

    private final FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
    private final FakeProvider spare = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
    private final ConfigurableApplicationContext context = Apps.start(
            provider,
            List.of(),
            "ratelimit.providers.spare.base-url=" + spare.baseUrl(),
            "ratelimit.fallbacks[0].provider=fake",
            "ratelimit.fallbacks[0].model=movable",
            "ratelimit.fallbacks[0].when=overload",
            "ratelimit.fallbacks[0].alternatives[0].provider=spare",
            "ratelimit.fallbacks[0].alternatives[0].api-key=spare-key",
            "ratelimit.fallbacks[0].alternatives[0].model=moved");
    private final Controls controls = context.getBean(Admission.class).controls();
    private final List<Client> clients = Client.all(context, provider.baseUrl());
    private String model;
    private int tests;

    List<Client> clients() {
        return clients;
    }

    @BeforeEach
    void reset() {
        provider.reset();
        spare.reset();
        controls.reset(scope -> true);
        model = "model-" + tests++;
    }

    @AfterEach
    void everySlotIsFree() {
        await().pollDelay(Duration.ZERO)
                .pollInterval(Duration.ofMillis(5))
                .until(() -> Limiter.scopes(controls).stream()
                        .flatMap(scope -> scope.slots().stream())
                        .allMatch(slots -> slots.running() == 0));
    }

    @AfterAll
    void stop() {
        context.close();
        provider.close();
        spare.close();
    }

    @ParameterizedTest
    @MethodSource("clients")
    void aRefusalIsRetriedWithTheSameBytesAndNoControlHeader(Client client) {
        provider.script(Fault.rateLimited(Duration.ofMillis(20)), Fault.overloaded());
        assertThat(CallOptions.of(Priority.INTERACTIVE)
                        .apply(() -> client.call().apply(model)))
                .contains("Hello there");
        List<ServeEvent> events = provider.wireMock().getAllServeEvents();
        assertThat(events)
                .hasSize(3)
                .extracting(event -> event.getRequest().getBodyAsString())
                .containsOnly(events.get(0).getRequest().getBodyAsString());
        assertThat(events)
                .flatExtracting(event -> event.getRequest().getAllHeaderKeys())
                .noneMatch(ControlHeaders::isControl);
    }

    @ParameterizedTest
    @MethodSource("clients")
    void aCallThatIsAlwaysRefusedReachesTheWireFiveTimes(Client client) {
        for (Fault fault : List.of(
                Fault.rateLimited(Duration.ofMillis(5)), Fault.overloaded().withHeader("Retry-After", "0"))) {
            for (UnaryOperator<String> send : List.of(client.call(), client.stream())) {
                reset();
                provider.failAlways(fault);
                CallOutcome outcome = Client.outcomeOf(catchThrowable(() -> send.apply(model)));
                // This SDK's hook is above its OkHttp, which follows "Retry-After: 0" on a 503 once by itself.
                boolean doubled = client.name().equals("anthropic-java") && fault.status() == 503;
                assertThat(provider.requests()).isEqualTo(doubled ? 10 : 5);
                assertThat(outcome)
                        .extracting(
                                CallOutcome::attempts, last -> last.diagnosis().status())
                        .containsExactly(5, fault.status());
            }
        }
    }

    @Test
    void theSdksStillFollowARedirectThatKeepsTheBody() {
        assertThat(clients)
                .filteredOn(client -> client.name().endsWith("-java"))
                .hasSize(2)
                .allSatisfy(client -> {
                    String path = client.name().startsWith("anthropic") ? "/v1/messages" : "/v1/chat/completions";
                    Fault moved = Fault.of(307, "").withHeader("Location", provider.baseUrl() + path);
                    provider.reset().script(moved, moved);
                    assertThat(client.call().apply(model)).contains("Hello there");
                    assertThat(provider.accepted()).isOne();
                });
    }

    @ParameterizedTest
    @MethodSource("clients")
    void aGenerationWhoseConnectionBreaksFollowsItsClientsPolicyOrIsSentOnceMore(Client client) {
        provider.failAlways(Fault.connectionReset());
        assertThat(Client.outcomeOf(catchThrowable(() -> client.call().apply(model)))
                        .diagnosis()
                        .kind())
                .isEqualTo(Diagnosis.Kind.UNKNOWN_OUTCOME);
        int tries = switch (client.name()) {
            case "Spring AI Ollama" -> 11;
            case "Spring AI Google" -> 5;
            case "Spring AI OpenAI" -> 4;
            case "Spring AI Anthropic", "Bedrock", "openai-java", "anthropic-java", "LangChain4j" -> 3;
            default -> 2;
        };
        // OkHttp sends once more by itself if the first try went over a connection that had been idle.
        assertThat(provider.requests())
                .isBetween((long) tries, client.name().startsWith("Spring AI") ? tries + 1L : tries);
    }

    @ParameterizedTest
    @MethodSource("clients")
    void aStreamThatFailsBeforeOutputIsRetriedUnseen(Client client) {
        provider.script(client.name().equals("Bedrock") ? Answers.throttledStream() : Fault.overloadedStream());
        assertThat(client.stream().apply(model)).contains("Hello").doesNotContain("verloaded");
        assertThat(provider.requests()).isEqualTo(2);
    }

    @ParameterizedTest
    @MethodSource("clients")
    void aLocalRefusalIsTheClientsOwnRateLimitErrorWithTheDiagnosis(Client client) {
        provider.failAlways(Fault.rateLimited(Duration.ofSeconds(100)));
        CallOptions hurried = CallOptions.defaults().deadline(Duration.ofSeconds(20));
        // The SDKs' asynchronous clients run interceptors on other threads, where apply() does not reach.
        UnaryOperator<String> send = client.name().endsWith("-java") ? client.stream() : client.call();
        for (int i = 0; i < 2; i++) {
            assertThat(Client.outcomeOf(catchThrowable(() -> hurried.apply(() -> send.apply(model))))
                            .attempts())
                    .isOne();
        }
        Throwable refused = catchThrowable(() -> hurried.apply(() -> send.apply(model)));
        assertThat(Client.outcomeOf(refused))
                .extracting(
                        CallOutcome::result,
                        outcome -> outcome.refusal().reason(),
                        outcome -> outcome.refusal().source())
                .containsExactly(CallOutcome.Result.REFUSED, Refusal.Reason.DEADLINE, TimeSource.PROVIDER);
        assertThat(Stream.iterate(refused, Objects::nonNull, Throwable::getCause)
                        .map(cause -> cause.getClass().getSimpleName()))
                .containsAnyOf("RateLimitException", "TooManyRequests", "ClientException");
        assertThat(provider.requests()).isEqualTo(2);
    }

    @ParameterizedTest
    @MethodSource("clients")
    void fallbackSendsOnlyTheAlternativesCredential(Client client) {
        provider.script(Fault.overloaded());
        assertThat(client.call().apply("movable")).contains("Hello there");
        assertThat(spare.requests()).isEqualTo(client.reroutes() ? 1 : 0);
        assertThat(spare.wireMock().getAllServeEvents()).allSatisfy(event -> {
            assertThat(event.getRequest().getHeaders().toString())
                    .contains(
                            client.name().endsWith("Google") ? "x-goog-api-key: [spare-key]" : "Bearer spare-key",
                            "application/json")
                    .doesNotContain("key-a");
            assertThat(event.getRequest().getUrl() + event.getRequest().getBodyAsString())
                    .contains("moved")
                    .doesNotContain("movable");
        });
    }

    @Test
    void fallbackKeepsLaterFiltersAndInterceptorsFromAddingCredentials() {
        WebClient web = context.getBean(WebClient.Builder.class)
                .filter((request, next) -> next.exchange(ClientRequest.from(request)
                        .headers(headers -> headers.setBearerAuth("late"))
                        .header("X-Org", "late")
                        .build()))
                .build();
        RestClient rest = context.getBean(RestClient.Builder.class)
                .requestInterceptor((request, body, execution) -> {
                    request.getHeaders().add("Authorization", "late");
                    request.getHeaders().set("X-Org", "late");
                    return execution.execute(request, body);
                })
                .build();
        String url = provider.baseUrl() + "/v1/chat/completions";
        provider.failAlways(Fault.overloaded());
        web.post()
                .uri(url)
                .header("Authorization", "Bearer key-a")
                .bodyValue(Client.body("movable", false))
                .retrieve()
                .toBodilessEntity()
                .block();
        rest.post()
                .uri(url)
                .header("Authorization", "Bearer key-a")
                .body(Client.body("movable", false))
                .retrieve()
                .toBodilessEntity();
        assertThat(spare.wireMock().getAllServeEvents())
                .hasSize(2)
                .allSatisfy(event -> assertThat(event.getRequest().getHeaders().toString())
                        .doesNotContain("late\n", "late]", "X-Org")
                        .contains("spare-key"));
    }

    @Test
    void laterInterceptorsRunOncePerAttempt() {
        AtomicInteger passes = new AtomicInteger();
        provider.script(Fault.overloaded());
        context.getBean(RestClient.Builder.class)
                .requestInterceptor((request, body, execution) -> {
                    request.getHeaders().add("X-Token", "t" + passes.incrementAndGet());
                    return execution.execute(request, body);
                })
                .build()
                .get()
                .uri(provider.baseUrl() + "/v1/models")
                .retrieve()
                .toBodilessEntity();
        assertThat(provider.wireMock().getAllServeEvents())
                .extracting(event -> event.getRequest().header("X-Token").values())
                .containsExactly(List.of("t2"), List.of("t1"));
    }

    @Test
    void restClientUploadsToOtherHostsStillStreamLessTheControlHeaders() {
        String elsewhere = provider.baseUrl().replace("127.0.0.1", "localhost") + "/upload";
        provider.wireMock().stubFor(WireMock.put("/upload").willReturn(aResponse()));
        RestClient built = context.getBean(RestClient.Builder.class).clone().build();
        for (RestClient client :
                List.of(built, built.mutate().defaultHeader("X-Own", "1").build())) {
            client.put()
                    .uri(elsewhere)
                    .header(CallOptions.PREFIX + "Priority", "background")
                    .body(out -> out.write(new byte[100_000]))
                    .retrieve()
                    .toBodilessEntity();
        }
        // A body that had been buffered would have come with its length.
        assertThat(provider.wireMock().getAllServeEvents()).hasSize(2).allSatisfy(event -> {
            assertThat(event.getRequest().getBody()).hasSize(100_000);
            assertThat(event.getRequest().getAllHeaderKeys())
                    .contains("Transfer-Encoding")
                    .noneMatch(ControlHeaders::isControl);
        });
    }

    @Test
    void anInterruptEndsABlockingWaitAndNothingIsSent() throws Exception {
        Client client = clients.get(2);
        assertThat(client.call().apply(model)).contains("Hello");
        controls.pause(scope -> true, Duration.ofMinutes(1));
        CompletableFuture<Boolean> stillInterrupted = new CompletableFuture<>();
        Thread caller = new Thread(() ->
                stillInterrupted.complete(catchThrowable(() -> client.call().apply(model)) != null
                        && Thread.currentThread().isInterrupted()));
        caller.start();
        await().until(() -> controls.queueDepth(Priority.NORMAL) == 1);
        caller.interrupt();
        assertThat(stillInterrupted.get()).isTrue();
        assertThat(controls.queueDepth(Priority.NORMAL)).isZero();
        assertThat(provider.requests()).isOne();
    }

    @Test
    void anyCodeCanGoThroughTheProgrammaticApi() throws Exception {
        RateLimits limits = context.getBean(RateLimits.class);
        AtomicInteger runs = new AtomicInteger();
        Callable<String> throttledOnce = () -> {
            if (runs.incrementAndGet() == 1) {
                throw new IllegalStateException("Model is overloaded");
            }
            return "done";
        };
        assertThat(limits.call(
                        CallSpec.of("bedrock", model),
                        throttledOnce,
                        text -> Reply.success(9, 3),
                        error -> Reply.error(503, error.getMessage())))
                .isEqualTo("done");
        assertThat(runs).hasValue(2);
        Throwable unknown = catchThrowable(() -> limits.call(
                CallSpec.of("bedrock", model),
                () -> {
                    throw new IOException("reset");
                },
                text -> Reply.success(),
                error -> null));
        assertThat(unknown).isInstanceOf(IOException.class);
        assertThat(Client.outcomeOf(unknown).attempts()).isOne();
        CallSpec repeatable = CallSpec.of("bedrock", model)
                .asRepeatable()
                .withOptions(CallOptions.defaults().account("team"));
        assertThat(Client.outcomeOf(catchThrowable(() -> limits.call(
                        repeatable,
                        () -> {
                            throw new IOException("reset");
                        },
                        text -> Reply.success(),
                        error -> null))))
                .extracting(CallOutcome::attempts, outcome -> outcome.scope().account())
                .containsExactly(5, "team");
    }

    @Test
    void cancellingOkHttpCallsIsNoOutage() throws Exception {
        okhttp3.OkHttpClient client = new okhttp3.OkHttpClient.Builder()
                .addInterceptor(context.getBean(RateLimitOkHttpInterceptor.class))
                .build();
        provider.wireMock().stubFor(WireMock.get("/slow").willReturn(aResponse().withFixedDelay(20_000)));
        List<okhttp3.Call> calls = Stream.generate(() -> client.newCall(
                        new Request.Builder().url(provider.baseUrl() + "/slow").build()))
                .limit(25)
                .toList();
        List<CompletableFuture<Throwable>> endings = calls.stream()
                .map(call -> CompletableFuture.supplyAsync(() -> catchThrowable(call::execute), BlockingCall.HELPERS))
                .toList();
        await().until(() -> provider.wireMock().getAllServeEvents().size() == 25);
        calls.forEach(okhttp3.Call::cancel);
        assertThat(endings)
                .extracting(ending -> Client.outcomeOf(ending.join()).result())
                .containsOnly(CallOutcome.Result.CANCELLED);
        assertThat(controls.outages()).isEmpty();
    }
}
