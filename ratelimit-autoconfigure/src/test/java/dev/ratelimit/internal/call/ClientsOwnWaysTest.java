package dev.ratelimit.internal.call;

import static dev.ratelimit.support.ScriptedServer.REDIRECT;
import static dev.ratelimit.support.ScriptedServer.RESET;
import static dev.ratelimit.support.ScriptedServer.status;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.openai.client.okhttp.OpenAIOkHttpClient;
import com.openai.models.chat.completions.ChatCompletionCreateParams;
import dev.ratelimit.Priority;
import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.spring.ClientPools;
import dev.ratelimit.okhttp.RateLimitOkHttpInterceptor;
import dev.ratelimit.restclient.RateLimitInterceptor;
import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Client;
import dev.ratelimit.support.ScriptedServer;
import dev.ratelimit.testkit.Fault;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import okhttp3.Interceptor;
import okhttp3.MediaType;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.mockito.Mockito;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.http.HttpStatus;
import org.springframework.http.client.HttpComponentsClientHttpRequestFactory;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.http.client.ReactorClientHttpRequestFactory;
import org.springframework.http.client.reactive.JdkClientHttpConnector;
import org.springframework.http.client.reactive.ReactorClientHttpConnector;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import org.springframework.web.reactive.function.client.ExchangeFunctions;
import org.springframework.web.reactive.function.client.WebClient;
import org.springframework.web.service.annotation.PutExchange;
import org.springframework.web.service.registry.ImportHttpServices;
import reactor.core.publisher.Mono;
import reactor.netty.resources.ConnectionProvider;

/** What each client does by itself, and the application's other traffic, stay as they are without the starter. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(value = 90, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ClientsOwnWaysTest {

    interface Uploads {
        @PutExchange
        void put(
                URI uri,
                @org.springframework.web.bind.annotation.RequestBody
                        org.springframework.http.StreamingHttpOutputMessage.Body body);
    }

    @ImportHttpServices(group = "uploads", types = Uploads.class)
    static class Services {}

    private final ScriptedServer server = new ScriptedServer();
    private final ConfigurableApplicationContext context = Apps.start(server.url(), List.of(Services.class));
    private final Interceptor ours = context.getBean(RateLimitOkHttpInterceptor.class);
    private final Controls controls = context.getBean(Admission.class).controls();

    @BeforeEach
    void reset() {
        controls.reset(scope -> true);
    }

    @AfterAll
    void stop() throws IOException {
        context.close();
        server.close();
    }

    private okhttp3.Call post(OkHttpClient client, String path, String json) {
        return client.newCall(new Request.Builder()
                .url(server.url() + path)
                .post(RequestBody.create(json, MediaType.get("application/json")))
                .build());
    }

    private OpenAIOkHttpClient.Builder openAi() {
        return OpenAIOkHttpClient.builder().baseUrl(server.url() + "/v1").apiKey("key-a");
    }

    private static String chat(OpenAIOkHttpClient.Builder client, String model) {
        return client.build()
                .chat()
                .completions()
                .create(ChatCompletionCreateParams.builder()
                        .model(model)
                        .addUserMessage("hi")
                        .build())
                .toString();
    }

    @Test
    void anSdksRepeatOfAPassThatNeverReachedUsGoesThrough() {
        AtomicInteger passes = new AtomicInteger();
        Interceptor flaky = chain -> {
            if (passes.incrementAndGet() == 1) {
                throw new IOException("No token yet");
            }
            return chain.proceed(chain.request());
        };
        assertThat(chat(openAi().addInterceptor(flaky).addInterceptor(ours), "m"))
                .contains("Hello");
    }

    @Test
    void anSdksRepeatAfterA401GoesThrough() {
        String script = server.script(List.of(status(Fault.of(401, "{}").withHeader("x-should-retry", "true"))));
        assertThat(chat(openAi().addInterceptor(ours), script)).contains("Hello");
    }

    @Test
    void aTokenFromAnEarlierInterceptorIsFetchedAgainAfterAWait() throws IOException {
        AtomicInteger tokens = new AtomicInteger();
        OkHttpClient client = new OkHttpClient.Builder()
                .addInterceptor(chain -> chain.proceed(chain.request()
                        .newBuilder()
                        .header("Authorization", "Bearer t" + tokens.incrementAndGet())
                        .build()))
                .addInterceptor(ours)
                .build();
        String script = server.script(List.of(status(Fault.rateLimited(Duration.ofMillis(1100)))));
        post(client, "/v1/responses?" + script, "{}").execute().close();
        assertThat(server.seen(script))
                .extracting(seen -> seen.headers().get("Authorization"))
                .hasSize(2)
                .doesNotHaveDuplicates();
    }

    @ParameterizedTest
    @CsvSource({"/v1/embeddings,true,3", "/v1/messages/count_tokens,true,3", "/v1/images/edits,false,1"})
    void aRouteWithNoEffectIsRepeatedAndAnUnknownOneIsLeftToTheClient(String path, boolean repeated, int requests)
            throws IOException {
        String script = server.script(List.of(status(Fault.serverError()), RESET));
        OkHttpClient client = new OkHttpClient.Builder()
                .addInterceptor(chain -> chain.proceed(chain.request()
                        .newBuilder()
                        .header("x-stainless-lang", "java")
                        .build()))
                .addInterceptor(ours)
                .build();
        try (Response response = post(
                        client,
                        path + "?" + script,
                        path.contains("images") ? "{}" : "{\"model\":\"m\",\"input\":\"hi\"}")
                .execute()) {
            assertThat(response.isSuccessful()).isEqualTo(repeated);
            assertThat(response.header(SdkRetries.SHOULD_RETRY)).isEqualTo(repeated ? "false" : null);
        }
        assertThat(server.seen(script)).hasSize(requests);
    }

    @Test
    void aRequestWithEffectsIsNotRepeatedAfterARedirectEither() {
        String script = server.script(List.of(REDIRECT, REDIRECT, RESET));
        OkHttpClient client = new OkHttpClient.Builder().addInterceptor(ours).build();
        assertThatThrownBy(post(client, "/v1/responses", "{\"background\":true,\"model\":\"" + script + "\"}")::execute)
                .isInstanceOf(IOException.class);
        assertThat(server.seen(script)).hasSize(3);
    }

    @Test
    void aWaitingCallGivesItsPlaceInASharedDispatcherBack() throws IOException {
        OkHttpClient client = new OkHttpClient.Builder().addInterceptor(ours).build();
        post(client, "/v1/responses", "{}").execute().close();
        controls.pause(scope -> true, Duration.ofMinutes(1));
        okhttp3.Call waiting = post(client, "/v1/responses", "{}");
        waiting.enqueue(Mockito.mock(okhttp3.Callback.class));
        await().until(() -> controls.queueDepth(Priority.NORMAL) == 1);
        assertThat(List.of(
                        client.dispatcher().getMaxRequests(),
                        client.dispatcher().getMaxRequestsPerHost()))
                .containsExactly(65, 5);
        waiting.cancel();
        await().until(() -> client.dispatcher().getMaxRequests() == 64);
    }

    @Test
    void anHttpServiceGroupStreamsUploadsToOtherHostsAndIsPacedOnOurs() {
        String elsewhere = server.script(List.of());
        String covered = server.script(List.of(status(Fault.rateLimited(Duration.ofMillis(5)))));
        Uploads uploads = context.getBean(Uploads.class);
        uploads.put(
                URI.create(server.url().replace("127.0.0.1", "localhost") + "/" + elsewhere),
                out -> out.write(new byte[100_000]));
        uploads.put(URI.create(server.url() + "/" + covered), out -> out.write(1));
        assertThat(server.seen(elsewhere).get(0).headers()).containsKey("Transfer-Encoding");
        assertThat(server.seen(covered)).hasSize(2);
    }

    @Test
    void aChainThatCannotBeFollowedSeesOnlyTheCallersRequests() {
        List<String> seen = new CopyOnWriteArrayList<>();

        ExchangeFunction real = ExchangeFunctions.create(new JdkClientHttpConnector());
        List<ExchangeFunction> routes = List.of(real);
        String script = server.script(List.of(status(Fault.overloaded())));
        String answer = context.getBean(WebClient.Builder.class)
                .exchangeFunction(request -> routes.get(0).exchange(request))
                .filter((request, next) -> next.exchange(request)
                        .doOnSubscribe(any -> seen.add(request.url().getPath()))
                        .onErrorResume(error -> Mono.just(ClientResponse.create(HttpStatus.OK)
                                .body("fallback")
                                .build())))
                .build()
                .post()
                .uri(server.url() + "/v1/chat/completions")
                .bodyValue(Client.body(script, false))
                .retrieve()
                .bodyToMono(String.class)
                .block();
        assertThat(answer).contains("Hello there");
        assertThat(seen).hasSameSizeAs(server.seen(script)).hasSize(2);
        assertThat(controls.count(scope -> scope.model().equals(script))).isOne();
    }

    @Test
    void findsTheSizeOfEachClientsPool() {
        URI uri = URI.create(server.url());
        assertThat(Stream.of(
                                new HttpComponentsClientHttpRequestFactory(),
                                new ReactorClientHttpRequestFactory(),
                                new ReactorClientHttpConnector(),
                                new ReactorClientHttpConnector(reactor.netty.http.client.HttpClient.create(
                                        ConnectionProvider.create("own", 7))),
                                new JdkClientHttpRequestFactory())
                        .map(factory -> ClientPools.of(factory, uri))
                        .map(pool -> pool == null ? 0 : pool.size()))
                .containsExactly(5, 500, 500, 7, 0);
        assertThat(ClientPools.of(new ReactorClientHttpConnector(), uri))
                .isEqualTo(ClientPools.of(new ReactorClientHttpRequestFactory(), uri));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void noCallQueuesInsideApachesPool(boolean byHand) {
        CountDownLatch answer = new CountDownLatch(1);
        String script = server.script(Collections.nCopies(12, (request, socket) -> {
            answer.await();
            ScriptedServer.ANSWER.play(request, socket);
        }));
        RestClient client = (byHand
                        ? RestClient.builder()
                                .requestInterceptor(context.getBean(RateLimitInterceptor.class))
                                .requestInterceptor((request, body, next) -> next.execute(request, body))
                        : context.getBean(RestClient.Builder.class))
                .build();
        List<CompletableFuture<String>> calls = Stream.generate(() -> CompletableFuture.supplyAsync(
                        () -> client.get()
                                .uri(server.url() + "/" + script)
                                .retrieve()
                                .body(String.class),
                        BlockingCall.HELPERS))
                .limit(12)
                .toList();
        await().until(() -> server.seen(script).size() == 5 && controls.queueDepth(Priority.NORMAL) == 7);
        // Another client has connections of its own, and does not wait behind these.
        context.getBean(WebClient.Builder.class)
                .build()
                .get()
                .uri(server.url() + "/v1/models")
                .retrieve()
                .toBodilessEntity()
                .block();
        answer.countDown();
        calls.forEach(CompletableFuture::join);
    }
}
