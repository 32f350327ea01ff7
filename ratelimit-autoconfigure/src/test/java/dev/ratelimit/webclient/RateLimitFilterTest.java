package dev.ratelimit.webclient;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.github.tomakehurst.wiremock.verification.LoggedRequest;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.ControlHeaders;
import dev.ratelimit.support.VirtualTicker;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.slf4j.MDC;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.http.client.reactive.ReactorClientHttpConnector;
import org.springframework.http.codec.ClientCodecConfigurer;
import org.springframework.http.codec.json.JacksonJsonEncoder;
import org.springframework.mock.http.client.reactive.MockClientHttpResponse;
import org.springframework.web.reactive.function.BodyInserters;
import org.springframework.web.reactive.function.client.ExchangeFilterFunction;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import org.springframework.web.reactive.function.client.WebClient;
import org.springframework.web.reactive.function.client.WebClientRequestException;
import org.springframework.web.reactive.function.client.WebClientResponseException;
import reactor.core.Disposable;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;
import reactor.netty.resources.ConnectionProvider;
import reactor.util.context.Context;
import tools.jackson.databind.PropertyNamingStrategies;
import tools.jackson.databind.json.JsonMapper;

@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(60)
class RateLimitFilterTest {

    private static final String GENERATION = "{\"model\":\"m\",\"messages\":[]}";
    private static final String OPENING = "data: {\"choices\":[{\"delta\":{\"role\":\"assistant\"}}]}\n\n";
    private static final String OUTPUT = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n";

    private final FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
    private final String chat = provider.baseUrl() + "/v1/chat/completions";
    private VirtualTicker time;
    private SystemTicker realTime;
    private Limiter limiter;
    private WebClient client;
    private final List<CallOutcome> outcomes = new CopyOnWriteArrayList<>();

    public record Ask(String model, int maxTokens) {}

    @BeforeEach
    void reset() {
        provider.reset();
        realTime = new SystemTicker();
        use(realTime);
        client = WebClient.builder().filter(new RateLimitFilter(limiter.engine)).build();
    }

    private void use(Ticker ticker) {
        limiter = new Limiter(
                ticker,
                BudgetStore.MEMORY,
                () -> 0.5,
                "providers.fake.base-url=" + provider.baseUrl() + "/v1",
                "retry.initial-backoff=10ms");
        outcomes.clear();
        limiter.listeners.add(new RateLimitListener() {
            @Override
            public void onOutcome(CallOutcome outcome, String key) {
                outcomes.add(outcome);
            }
        });
    }

    @AfterEach
    void stopTime() {
        realTime.close();
    }

    @AfterAll
    void stop() {
        provider.close();
    }

    /** A client on a virtual clock whose connector opens no socket. */
    private WebClient stubbed(int status, String type, Flux<String> body) {
        time = new VirtualTicker();
        use(time);
        return WebClient.builder()
                .filter(new RateLimitFilter(limiter.engine))
                .clientConnector((method, uri, write) -> {
                    MockClientHttpResponse response = new MockClientHttpResponse(status);
                    response.getHeaders().set("Content-Type", type);
                    response.setBody(body.map(RateLimitFilterTest::buffer));
                    return Mono.just(response);
                })
                .build();
    }

    private static DataBuffer buffer(String text) {
        return DefaultDataBufferFactory.sharedInstance.wrap(text.getBytes(UTF_8));
    }

    private Flux<String> stream(WebClient stub) {
        return stub.post()
                .uri(chat)
                .bodyValue(GENERATION)
                .retrieve()
                .bodyToFlux(DataBuffer.class)
                .map(data -> data.toString(UTF_8));
    }

    Stream<Named<Function<WebClient.RequestBodySpec, WebClient.RequestHeadersSpec<?>>>> bodies() {
        return Stream.of(
                Named.of("object", spec -> spec.bodyValue(new Ask("m", 5))),
                Named.of(
                        "flux of objects",
                        spec -> spec.contentType(MediaType.APPLICATION_JSON)
                                .body(Flux.just(new Ask("m", 5), new Ask("n", 6)), Ask.class)),
                Named.of(
                        "text",
                        spec -> spec.contentType(MediaType.TEXT_PLAIN)
                                .cookie("c", "1")
                                .bodyValue("né")),
                Named.of("form", spec -> spec.body(BodyInserters.fromFormData("a", "b c"))),
                Named.of("resource", spec -> spec.bodyValue(new ByteArrayResource(new byte[70_000]))),
                Named.of("empty publisher", spec -> spec.body(Mono.empty(), String.class)),
                Named.of("none", spec -> spec));
    }

    @ParameterizedTest
    @MethodSource("bodies")
    void theRequestIsTheSameAsWithoutTheStarterWhateverTheCodecs(
            Function<WebClient.RequestBodySpec, WebClient.RequestHeadersSpec<?>> body) {
        JsonMapper snake = JsonMapper.builder()
                .propertyNamingStrategy(PropertyNamingStrategies.SNAKE_CASE)
                .build();
        Consumer<ClientCodecConfigurer> codecs =
                all -> all.defaultCodecs().jacksonJsonEncoder(new JacksonJsonEncoder(snake));
        WebClient limited = client.mutate().codecs(codecs).build();
        // A chain that cannot be followed to its codecs, so that they have to be probed for.
        ExchangeFilterFunction opaque = (request, next) -> new RateLimitFilter(limiter.engine)
                .filter(
                        request,
                        List.of(next).stream()
                                .<ExchangeFunction>map(only -> {
                                    Object hidden = only;
                                    return inner -> ((ExchangeFunction) hidden).exchange(inner);
                                })
                                .findFirst()
                                .orElseThrow());
        for (WebClient each : List.of(
                WebClient.builder().codecs(codecs).build(),
                limited,
                WebClient.builder().codecs(codecs).filter(opaque).build())) {
            body.apply(each.post().uri(chat)).retrieve().toBodilessEntity().block();
            provider.script(Fault.overloaded());
        }
        Function<LoggedRequest, String> wire = request -> request.getHeaders().all().stream()
                        .map(Object::toString)
                        .sorted()
                        .toList()
                + request.getBodyAsBase64();
        assertThat(provider.wireMock().getAllServeEvents().stream()
                        .map(event -> wire.apply(event.getRequest()))
                        .toList())
                .hasSize(5)
                .satisfies(all -> assertThat(Set.copyOf(all)).hasSize(1));
    }

    @Test
    void aLargeUploadStreamsAndIsNotSentTwice() {
        provider.script(Fault.overloaded());
        AtomicInteger subscriptions = new AtomicInteger();
        Flux<DataBuffer> upload = Flux.range(0, 300)
                .map(i -> buffer("x".repeat(10_000)))
                .doOnSubscribe(any -> subscriptions.incrementAndGet());
        assertThatThrownBy(() -> client.post()
                        .uri(provider.baseUrl() + "/v1/files")
                        .body(upload, DataBuffer.class)
                        .retrieve()
                        .toBodilessEntity()
                        .block())
                .isInstanceOf(WebClientResponseException.ServiceUnavailable.class);
        assertThat(provider.wireMock().getAllServeEvents())
                .singleElement()
                .satisfies(event -> assertThat(event.getRequest().getBody()).hasSize(3_000_000));
        assertThat(subscriptions).hasValue(1);
    }

    @Test
    void otherHostsAndPathsPassUntouchedLessTheControlHeaders() {
        provider.script(Fault.overloaded());
        assertThatThrownBy(() -> client.get()
                        .uri(provider.baseUrl() + "/v1x")
                        .header("x-ratelimit-call-priority", "background")
                        .retrieve()
                        .toBodilessEntity()
                        .block())
                .isInstanceOf(WebClientResponseException.class);
        assertThat(provider.wireMock().getAllServeEvents())
                .singleElement()
                .satisfies(event ->
                        assertThat(event.getRequest().getAllHeaderKeys()).noneMatch(ControlHeaders::isControl));
        assertThat(limiter.scopes()).isEmpty();
    }

    @Test
    void publicHostsNeedNoConfiguration() {
        WebClient stub = stubbed(200, "application/json", Flux.just("{}"));
        Stream.of(
                        "https://api.openai.com/v1/responses",
                        "https://api.anthropic.com/v1/messages",
                        "https://acme.openai.azure.com/openai/v1/responses",
                        "https://bedrock-runtime.eu-west-1.amazonaws.com/model/m/converse",
                        "https://api.openai.com.evil.test/v1/responses",
                        "http://api.groq.com/v1/responses")
                .forEach(url -> stub.post()
                        .uri(url)
                        .bodyValue(Map.of("model", "m"))
                        .retrieve()
                        .toBodilessEntity()
                        .block());
        assertThat(limiter.scopes())
                .extracting(ScopeView::provider)
                .containsExactlyInAnyOrder("openai", "anthropic", "azure-openai", "bedrock");
    }

    @Test
    void contextAndMdcSurviveWaitsAndTheCallerGetsTheLastResponse() {
        List<String> seen = new CopyOnWriteArrayList<>();
        provider.failAlways(Fault.of(500, "né {broken").withHeader("X-Own", "1"));
        WebClient watching = client.mutate()
                .filter((request, next) -> Mono.deferContextual(context -> {
                    seen.add(context.get("user") + "/" + MDC.get("trace"));
                    return next.exchange(request);
                }))
                .build();
        try (MDC.MDCCloseable _ = MDC.putCloseable("trace", "t1")) {
            ResponseEntity<byte[]> last = watching.post()
                    .uri(chat)
                    .bodyValue(GENERATION)
                    .exchangeToMono(response -> response.toEntity(byte[].class))
                    .contextWrite(Context.of("user", "ann"))
                    .block();
            assertThat(last.getBody()).isEqualTo("né {broken".getBytes(UTF_8));
            assertThat(last.getHeaders().getFirst("X-Own")).isEqualTo("1");
        }
        assertThat(seen).hasSize(5).containsOnly("ann/t1");
    }

    @Test
    void aConnectionThatIsRefusedIsRetried() throws IOException {
        int closedPort;
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            closedPort = socket.getLocalPort();
        }
        Limiter down = new Limiter(
                realTime,
                BudgetStore.MEMORY,
                () -> 0.5,
                "providers.down.base-url=http://127.0.0.1:" + closedPort,
                "retry.initial-backoff=1ms");
        Throwable failure = catchThrowable(() -> WebClient.builder()
                .filter(new RateLimitFilter(down.engine))
                .build()
                .post()
                .uri("http://127.0.0.1:" + closedPort + "/v1/batches")
                .bodyValue("{}")
                .retrieve()
                .toBodilessEntity()
                .block());
        assertThat(failure).isInstanceOf(WebClientRequestException.class);
        assertThat(CallOutcome.from(failure).orElseThrow().attempts()).isEqualTo(5);
    }

    @Test
    void openingEventsAreHeldWithinTheBoundAndOutputIsNot() {
        Sinks.Many<String> wire = Sinks.many().unicast().onBackpressureBuffer();
        List<String> received = new ArrayList<>();
        Disposable reading =
                stream(stubbed(200, "text/event-stream", wire.asFlux())).subscribe(received::add);
        wire.tryEmitNext(OPENING);
        time.advance(4.9);
        assertThat(received).isEmpty();
        time.advance(0.2);
        wire.tryEmitNext(OUTPUT);
        assertThat(received).containsExactly(OPENING, OUTPUT);
        time.advance(600);
        assertThat(limiter.running()).isOne();
        reading.dispose();
        assertThat(limiter.running()).isZero();
        assertThat(wire.currentSubscriberCount()).isZero();
    }

    @Test
    void anErrorAfterOutputReachesTheCallerAndTeachesTheScope() {
        String error = "data: {\"error\":{\"code\":429,\"message\":\"try again in 9s\"}}\n\n";
        assertThat(stream(stubbed(200, "text/event-stream", Flux.just(OPENING, OUTPUT, error)))
                        .collect(Collectors.joining())
                        .block())
                .isEqualTo(OPENING + OUTPUT + error);
        assertThat(outcomes)
                .singleElement()
                .extracting(CallOutcome::result, CallOutcome::attempts)
                .containsExactly(CallOutcome.Result.INTERRUPTED_AFTER_OUTPUT, 1);
        assertThat(limiter.scopes().get(0).recentAttempts().get(0).hintSeconds())
                .isEqualTo(9);
    }

    @Test
    void aCutStreamKeepsItsPartialAnswer() {
        List<String> received = new ArrayList<>();
        assertThatThrownBy(() -> stream(stubbed(
                                200,
                                "text/event-stream",
                                Flux.just(OUTPUT).concatWith(Mono.error(new IOException("cut")))))
                        .doOnNext(received::add)
                        .blockLast())
                .hasRootCauseMessage("cut");
        assertThat(received).containsExactly(OUTPUT);
        assertThat(outcomes)
                .extracting(CallOutcome::result)
                .containsExactly(CallOutcome.Result.INTERRUPTED_AFTER_OUTPUT);
    }

    @Test
    void aForgottenResponseLosesItsSlot() {
        stubbed(200, "text/event-stream", Flux.just(OUTPUT).concatWith(Flux.never()))
                .post()
                .uri(chat)
                .bodyValue("{}")
                .retrieve()
                .toEntityFlux(String.class)
                .block();
        time.advance(100);
        assertThat(limiter.running()).isOne();
        time.advance(40);
        assertThat(limiter.running()).isZero();
    }

    @Test
    void aCancelledCallLeavesTheQueueAndIsNeverSent() {
        client.get()
                .uri(provider.baseUrl() + "/v1/models")
                .retrieve()
                .toBodilessEntity()
                .block();
        limiter.controls.pause(scope -> true, Duration.ofMinutes(1));
        Disposable waiting = client.get()
                .uri(provider.baseUrl() + "/v1/models")
                .retrieve()
                .toBodilessEntity()
                .subscribe();
        assertThat(limiter.controls.queueDepth(Priority.NORMAL)).isOne();
        waiting.dispose();
        assertThat(limiter.controls.queueDepth(Priority.NORMAL)).isZero();
        limiter.controls.resume(scope -> true);
        assertThat(outcomes.get(1))
                .extracting(CallOutcome::result, CallOutcome::attempts)
                .containsExactly(CallOutcome.Result.CANCELLED, 0);
    }

    @Test
    void aBodyThatFailsOrIsCancelledWhileItIsWrittenIsNeverQueued() {
        Sinks.One<String> late = Sinks.one();
        client.post()
                .uri(chat)
                .body(late.asMono(), String.class)
                .retrieve()
                .toBodilessEntity()
                .subscribe()
                .dispose();
        assertThat(late.currentSubscriberCount()).isZero();
        assertThatThrownBy(() -> client.post()
                        .uri(chat)
                        .body(Mono.error(new IllegalStateException("no body")), String.class)
                        .retrieve()
                        .toBodilessEntity()
                        .block())
                .hasMessage("no body");
        assertThat(limiter.scopes()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {": keep-alive\n\n", "event: ping\ndata: {\"type\":\"ping\"}\n\n"})
    void aKeepAliveReachesTheCallerAtOnce(String keepAlive) {
        List<String> received = new ArrayList<>();
        stream(stubbed(200, "text/event-stream", Flux.just(OPENING, keepAlive).concatWith(Flux.never())))
                .subscribe(received::add);
        assertThat(String.join("", received)).isEqualTo(OPENING + keepAlive);
    }

    @Test
    void onlyTheModelRoutesOfAzuresSharedHostsAreCovered() {
        String host = "https://acme.cognitiveservices.azure.com";
        assertThat(limiter.engine.endpoints().find(URI.create(host + "/openai/v1/responses")))
                .isNotNull();
        assertThat(limiter.engine.endpoints().find(URI.create(host + "/speechtotext/transcriptions")))
                .isNull();
    }

    @Test
    void finishedStreamsThatNobodyReadsDoNotStallTheHost() {
        provider.failAlways(Fault.of(200, OUTPUT).withHeader("Content-Type", "text/event-stream"));
        WebClient small = client.mutate()
                .clientConnector(new ReactorClientHttpConnector(
                        reactor.netty.http.client.HttpClient.create(ConnectionProvider.create("small", 4))))
                .build();
        assertThat(Flux.range(0, 12)
                        .flatMap(i -> small.post()
                                .uri(chat)
                                .bodyValue("{}")
                                .retrieve()
                                .toEntityFlux(String.class))
                        .count()
                        .block(Duration.ofSeconds(45)))
                .isEqualTo(12);
    }
}
