package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Client;
import dev.ratelimit.support.ScriptedServer;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.assertj.core.api.Condition;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.http.client.ClientHttpRequestFactoryBuilder;
import org.springframework.boot.http.client.reactive.ClientHttpConnectorBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.http.client.InterceptingClientHttpRequestFactory;
import org.springframework.http.client.reactive.ClientHttpRequestDecorator;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.WebClient;

/** A member of a pool answers with a redirect to another origin, and every client is set to follow redirects. */
class RedirectedKeyTest {

    private static final Condition<String> KEY = new Condition<>(value -> value.endsWith("key-b"), "the member's key");

    private static FakeProvider own;
    private static ScriptedServer member;
    private static ScriptedServer other;
    private static ConfigurableApplicationContext app;

    @BeforeAll
    static void start() throws IOException {
        own = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
        member = new ScriptedServer();
        other = new ScriptedServer();
        app = Apps.start(
                own,
                List.of(),
                // Not Authorization, which most clients guard by themselves.
                "ratelimit.providers.fake.credential-header=x-api-key",
                "ratelimit.providers.fake.pool[0].api-key=key-a",
                "ratelimit.providers.fake.pool[1].api-key=key-b",
                "ratelimit.providers.fake.pool[1].base-url=" + member.url(),
                "ratelimit.providers.fake.pool[1].headers.x-gateway-key=secret");
    }

    @AfterAll
    static void stop() throws IOException {
        app.close();
        own.close();
        member.close();
        other.close();
    }

    @BeforeEach
    void theCallsOwnKeyFailsOnce() {
        app.getBean(Admission.class).controls().clear();
        own.reset();
        own.script(Fault.serverError());
    }

    static Stream<Client> clients() {
        Stream<Client> web = Stream.<ClientHttpConnectorBuilder<?>>of(
                        ClientHttpConnectorBuilder.reactor(),
                        ClientHttpConnectorBuilder.jdk(),
                        ClientHttpConnectorBuilder.jetty(),
                        ClientHttpConnectorBuilder.httpComponents())
                .map(connector -> Client.web(
                        connector.getClass().getSimpleName(),
                        app.getBean(WebClient.Builder.class)
                                .defaultHeader("x-api-key", "key-a")
                                .baseUrl(own.baseUrl())
                                .clientConnector(connector.build())
                                .build()));
        Stream<Client> rest = Stream.<ClientHttpRequestFactoryBuilder<?>>of(
                        ClientHttpRequestFactoryBuilder.reactor(),
                        ClientHttpRequestFactoryBuilder.jdk(),
                        ClientHttpRequestFactoryBuilder.jetty(),
                        ClientHttpRequestFactoryBuilder.httpComponents(),
                        ClientHttpRequestFactoryBuilder.simple())
                .flatMap(factory -> {
                    String name = factory.getClass().getSimpleName();
                    RestClient plain = app.getBean(RestClient.Builder.class)
                            .defaultHeader("x-api-key", "key-a")
                            .baseUrl(own.baseUrl())
                            .requestFactory(factory.build())
                            .build();
                    return Stream.of(
                            Client.rest(name, plain),
                            Client.rest(
                                    name + " with an interceptor",
                                    plain.mutate()
                                            .requestInterceptor((request, body, next) -> next.execute(request, body))
                                            .build()));
                });
        Client decorated = Client.web(
                "a filter that decorates the request",
                app.getBean(WebClient.Builder.class)
                        .defaultHeader("x-api-key", "key-a")
                        .baseUrl(own.baseUrl())
                        .filter((request, next) -> next.exchange(ClientRequest.from(request)
                                .body((message, context) ->
                                        request.body().insert(new ClientHttpRequestDecorator(message), context))
                                .build()))
                        .build());
        Client intercepting = Client.rest(
                "an intercepting factory",
                app.getBean(RestClient.Builder.class)
                        .defaultHeader("x-api-key", "key-a")
                        .baseUrl(own.baseUrl())
                        .requestFactory(new InterceptingClientHttpRequestFactory(
                                ClientHttpRequestFactoryBuilder.jdk().build(), List.of()))
                        .build());
        Stream<Client> libraries = Client.all(app, own.baseUrl()).stream()
                .filter(client -> List.of("Spring AI OpenAI", "openai-java", "anthropic-java")
                        .contains(client.name()));
        return Stream.of(web, rest, Stream.of(decorated, intercepting), libraries)
                .flatMap(each -> each);
    }

    @ParameterizedTest
    @MethodSource("clients")
    void aRequestThatIsSentOnLeavesTheSecretsBehindOrGoesHome(Client client) {
        String landing = other.script(List.of());
        String script = redirect(307, landing);

        assertThat(client.call().apply(script)).contains("Hello");

        assertSecretsStayed(script, landing);
    }

    @ParameterizedTest
    @MethodSource("clients")
    void aRequestThatHasRunLeavesThemBehindAndIsNotRepeated(Client client) {
        String landing = other.script(List.of());
        String script = redirect(302, landing);

        // What a client makes of a redirect that it does not follow is its own affair.
        var _ = catchThrowable(() -> client.call().apply(script));

        assertSecretsStayed(script, landing);
        assertThat(own.requests()).isOne();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "Spring AI OpenAI",
                "ReactorClientHttpConnectorBuilder",
                "HttpComponentsClientHttpRequestFactoryBuilder"
            })
    void aClientThatShowsItsRedirectsTakesThemAlongWithinTheOrigin(String name) {
        String landing = member.script(List.of());
        String script = member.script(List.of(ScriptedServer.status(
                Fault.of(307, "").withHeader("Location", member.url() + "/v1/chat/completions?" + landing))));
        Client client =
                clients().filter(each -> each.name().equals(name)).findFirst().orElseThrow();

        assertThat(client.call().apply(script)).contains("Hello");

        assertThat(member.seen(landing).getFirst().headers())
                .containsValue("secret")
                .hasValueSatisfying(KEY);
    }

    private static String redirect(int status, String landing) {
        return member.script(List.of(ScriptedServer.status(
                Fault.of(status, "").withHeader("Location", other.url() + "/v1/chat/completions?" + landing))));
    }

    private static void assertSecretsStayed(String script, String landing) {
        assertThat(member.seen(script).getFirst().headers())
                .containsValue("secret")
                .hasValueSatisfying(KEY);
        assertThat(other.seen(landing))
                .allSatisfy(request -> assertThat(request.headers().values())
                        .doesNotContain("secret")
                        .doNotHave(KEY));
    }
}
