package dev.ratelimit.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.langchain4j.internal.RetryUtils;
import dev.ratelimit.CallOptions;
import dev.ratelimit.WithCallOptions;
import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.call.ControlHeaders;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Client;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import io.micrometer.core.instrument.MeterRegistry;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.mockito.Mockito;
import org.springframework.ai.ollama.OllamaChatModel;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.restclient.RestTemplateBuilder;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.retry.RetryTemplate;
import org.springframework.test.context.TestContext;
import org.springframework.test.web.client.MockRestServiceServer;
import org.springframework.test.web.client.match.MockRestRequestMatchers;
import org.springframework.test.web.client.response.MockRestResponseCreators;
import org.springframework.web.client.RestClient;

/** The starter among what an application already has: other clients, retries and tests. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@ExtendWith(OutputCaptureExtension.class)
class BesideOtherLayersTest {

    @Configuration(proxyBeanMethods = false)
    static class OwnRetries {

        @Bean
        RetryTemplate ordersRetry() {
            return new RetryTemplate(org.springframework.core.retry.RetryPolicy.builder()
                    .delay(Duration.ZERO)
                    .build());
        }
    }

    private final FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
    private final ConfigurableApplicationContext context =
            Apps.start(provider, List.of(OwnRetries.class), "spring.ai.ollama.chat.model=m");
    private final Controls controls = context.getBean(Admission.class).controls();
    private final String url = provider.baseUrl() + "/v1/chat/completions";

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

    private String post(RestClient.Builder client, String model) {
        return client.build()
                .post()
                .uri(url)
                .header("Authorization", "Bearer key-a")
                .body(Client.body(model, false))
                .retrieve()
                .body(String.class);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @SuppressWarnings("removal")
    void restTemplateIsCovered(boolean intercepted) {
        RestTemplateBuilder builder =
                context.getBean(RestTemplateBuilder.class).defaultHeader(CallOptions.PREFIX + "Tenant", "ann");
        provider.script(Fault.rateLimited(Duration.ofMillis(5)));
        assertThat((intercepted ? builder.interceptors((request, body, rest) -> rest.execute(request, body)) : builder)
                        .build()
                        .postForObject(url, Client.body("m", false), String.class))
                .contains("Hello there");
        assertThat(provider.wireMock().getAllServeEvents())
                .hasSize(2)
                .flatExtracting(event -> event.getRequest().getAllHeaderKeys())
                .noneMatch(ControlHeaders::isControl);
        assertThat(Limiter.scopes(controls).get(0).recentAttempts()).hasSize(2);
    }

    @Test
    void langChain4jsRetriesAroundBootsRestClientAddNoRequest() {
        provider.failAlways(Fault.rateLimited(Duration.ofMillis(5)));
        Throwable failure = catchThrowable(() -> RetryUtils.withRetryMappingExceptions(
                () -> post(context.getBean(RestClient.Builder.class), "chain"), 2));
        assertThat(Client.outcomeOf(failure).attempts()).isEqualTo(5);
        assertThat(provider.requests()).isEqualTo(5);
    }

    @Test
    void aRetryTemplateOfAnyNameKeepsItsPolicyForATimeoutAndAddsNothingToOurRetries() {
        OllamaChatModel model = context.getBean(OllamaChatModel.class);
        provider.failAlways(Fault.of(504, ""));
        assertThatThrownBy(() -> model.call("hi")).isNotNull();
        assertThat(provider.requests()).isEqualTo(4);
        provider.reset().failAlways(Fault.rateLimited(Duration.ofMillis(5)));
        assertThatThrownBy(() -> model.call("hi")).isNotNull();
        assertThat(provider.requests()).isEqualTo(5);
    }

    @Test
    void aLayerThatRepeatsAFinishedCallIsCountedAndMentionedOnce(CapturedOutput output) {
        provider.failAlways(Fault.rateLimited(Duration.ofMillis(5)));
        IntStream.range(0, 3)
                .forEach(pass -> assertThatThrownBy(() -> post(context.getBean(RestClient.Builder.class), "again"))
                        .isNotNull());
        assertThat(context.getBean(MeterRegistry.class)
                        .get("ratelimit.repeats")
                        .counter()
                        .count())
                .isEqualTo(2);
        assertThat(output.getOut()).containsOnlyOnce("was made again");
    }

    @Test
    void aMockedServerSeesNoRetry() {
        RestClient.Builder builder = context.getBean(RestClient.Builder.class);
        MockRestServiceServer server = MockRestServiceServer.bindTo(builder).build();
        server.expect(MockRestRequestMatchers.anything()).andRespond(MockRestResponseCreators.withServerError());
        assertThatThrownBy(() -> post(builder, "m"))
                .isInstanceOf(org.springframework.web.client.HttpServerErrorException.class);
        server.verify();
    }

    @Test
    void aBlockEndsWithTheTestThatCausedIt() {
        provider.failAlways(Fault.noCredit());
        await().pollInterval(Duration.ofMillis(1))
                .until(() -> catchThrowable(() -> post(context.getBean(RestClient.Builder.class), "m")) != null
                        && controls.blocked() == 1);
        TestContext test = Mockito.mock();
        Mockito.when(test.hasApplicationContext()).thenReturn(true);
        Mockito.when(test.getApplicationContext()).thenReturn(context);
        new ResetBetweenTests().afterTestMethod(test);
        provider.reset();
        assertThat(post(context.getBean(RestClient.Builder.class), "m")).contains("Hello there");
    }

    @Test
    void anOlderBootIsToldWhichItNeeds() {
        BootVersion.check("4.0.1");
        assertThatThrownBy(() -> BootVersion.check("3.5.16")).hasMessageContaining("needs Spring Boot 4.0");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "spring.ai.mistralai.base-url",
                "spring.ai.deepseek.chat.base-url",
                "spring.ai.openai.image.base-url",
                "spring.ai.openai.audio.speech.base-url",
                "spring.ai.openai.moderation.base-url",
                "OPENAI_BASE_URL",
                "AZURE_OPENAI_BASE_URL",
                "ANTHROPIC_BASE_URL"
            })
    void otherLibrariesBaseUrlsAreCovered(String property) {
        new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(RateLimitAutoConfiguration.class))
                .withPropertyValues(property + "=http://gate.test/v1")
                .run(started -> assertThat(
                                started.getBean(Engine.class).endpoints().find(URI.create("http://gate.test/v1/x")))
                        .isNotNull());
    }

    @Test
    void aBadAnnotationStopsStartUp() {
        new ApplicationContextRunner()
                .withConfiguration(AutoConfigurations.of(RateLimitAutoConfiguration.class))
                .withBean(Hurried.class)
                .run(started -> assertThat(started).getFailure().hasStackTraceContaining("a deadline such as 20s"));
    }

    @WithCallOptions(deadline = "soon")
    static class Hurried {

        void work() {}
    }
}
