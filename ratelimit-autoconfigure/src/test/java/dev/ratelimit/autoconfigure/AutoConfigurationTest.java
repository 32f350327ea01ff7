package dev.ratelimit.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.AttemptFailure;
import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.CallSpec;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.RateLimits;
import dev.ratelimit.Refusal;
import dev.ratelimit.Reply;
import dev.ratelimit.Scope;
import dev.ratelimit.TimeSource;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.call.ControlHeaders;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.spring.RefusalAdvice;
import dev.ratelimit.provider.ProviderType;
import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.support.VirtualTicker;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import dev.ratelimit.webclient.RateLimitFilter;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import io.github.resilience4j.ratelimiter.RateLimiterRegistry;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.context.properties.bind.BindException;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.test.context.FilteredClassLoader;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.http.HttpHeaders;
import org.springframework.http.ProblemDetail;
import org.springframework.http.ResponseEntity;
import org.springframework.http.client.JdkClientHttpRequestFactory;
import org.springframework.retry.RetryContext;
import org.springframework.retry.RetryPolicy;
import org.springframework.retry.backoff.FixedBackOffPolicy;
import org.springframework.retry.policy.MaxAttemptsRetryPolicy;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.WebClient;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class AutoConfigurationTest {

    private final ApplicationContextRunner runner = new ApplicationContextRunner()
            .withConfiguration(AutoConfigurations.of(
                    RateLimitAutoConfiguration.class,
                    RateLimitClientsAutoConfiguration.class,
                    RateLimitActuatorAutoConfiguration.class));

    @Test
    void switchedOffTheBeansRemainAndOnlyRemoveControlHeaders() throws Exception {
        try (FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
                ConfigurableApplicationContext context = Apps.start(
                        provider,
                        List.of(),
                        "ratelimit.enabled=false",
                        "ratelimit.store=redis",
                        "ratelimit.retry.max-attempts=0")) {
            provider.failAlways(Fault.overloaded());
            Consumer<HttpHeaders> options = headers ->
                    headers.setAll(CallOptions.defaults().tenant("ann").headers());
            context.getBean(WebClient.Builder.class)
                    .build()
                    .get()
                    .uri(provider.baseUrl())
                    .headers(options)
                    .exchangeToMono(ClientResponse::releaseBody)
                    .block();
            context.getBean(RestClient.Builder.class)
                    .requestFactory(new JdkClientHttpRequestFactory())
                    .build()
                    .get()
                    .uri(provider.baseUrl())
                    .headers(options)
                    .exchange((request, response) -> true);
            assertThat(provider.wireMock().getAllServeEvents())
                    .hasSize(2)
                    .flatExtracting(event -> event.getRequest().getAllHeaderKeys())
                    .noneMatch(ControlHeaders::isControl);
            assertThat(context.getBean(RateLimits.class)
                            .call(CallSpec.of("fake", "m"), () -> "once", text -> Reply.error(429, ""), error -> null))
                    .isEqualTo("once");
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "providers.openai.accounts[0].api-key",
                "providers.openai.accounts[0]",
                "providers.openai.api-key",
                "providers.openai.pool[0].key",
                "providers.openai.limits.requests",
                "fallbacks[0].alternatives[0].key"
            })
    void aFailureToBindNamesThePropertyAndNeverItsValue(String property) {
        runner.withPropertyValues("ratelimit." + property + "=sk-MARKER").run(context -> {
            assertThat(context).getFailure().hasStackTraceContaining("ratelimit." + property);
            assertThat(Stream.iterate(context.getStartupFailure(), Objects::nonNull, Throwable::getCause))
                    .noneMatch(cause ->
                            cause instanceof BindException || cause.toString().contains("MARKER"));
        });
    }

    @Test
    void theApplicationsOwnPropertiesUnderOurPrefixAreLeftAlone() {
        runner.withPropertyValues(
                        "ratelimit.requests-per-minute=5",
                        "ratelimit.login.burst=3",
                        "ratelimit.redis.host=cache",
                        "ratelimit.providers.gate.base-url=http://gate.test")
                .run(context -> assertThat(
                                context.getBean(Engine.class).endpoints().named("gate"))
                        .isNotNull());
    }

    @Test
    void ourBreakersStayOutOfResilience4jsHealth() {
        try (ConfigurableApplicationContext context = Apps.start(
                Sim.BASE,
                List.of(),
                "management.health.circuitbreakers.enabled=true",
                "resilience4j.circuitbreaker.configs.default.register-health-indicator=true",
                "resilience4j.circuitbreaker.configs.default.allow-health-indicator-to-fail=true")) {
            CircuitBreakerRegistry breakers = context.getBean(CircuitBreakerRegistry.class);
            HealthIndicator health = context.getBean("circuitBreakersHealthIndicator", HealthIndicator.class);
            CircuitBreaker own = breakers.circuitBreaker("own");
            breakers.circuitBreaker("ratelimit:" + Sim.BASE).transitionToOpenState();
            assertThat(health.health(true).getStatus().getCode()).isEqualTo("UP");
            assertThat(health.health().getDetails()).containsOnlyKeys("own");
            own.transitionToOpenState();
            assertThat(health.health(false).getStatus().getCode()).isEqualTo("DOWN");
        }
    }

    @Test
    void backsOffForTheApplicationsBeans() {
        RateLimiterRegistry own = RateLimiterRegistry.ofDefaults();
        RateLimitFilter filter = new RateLimitFilter(new Sim().limiter.engine);
        runner.withBean(RateLimiterRegistry.class, () -> own)
                .withBean(RateLimitFilter.class, () -> filter)
                .run(context -> {
                    assertThat(context).getBean(RateLimitFilter.class).isSameAs(filter);
                    context.getBean(RateLimits.class)
                            .call(CallSpec.of("openai", "m"), () -> "", text -> Reply.success(), error -> null);
                    assertThat(own.getAllRateLimiters()).isNotEmpty();
                });
    }

    @ParameterizedTest
    @CsvSource({
        "org.springframework.boot.webclient,rateLimitFilter",
        "org.springframework.boot.restclient,rateLimitInterceptor",
        "okhttp3,rateLimitOkHttpInterceptor",
        "com.anthropic,rateLimitAnthropicInterceptor",
        "dev.langchain4j,rateLimitLangChain4jClients",
        "org.springframework.ai,rateLimitOpenAiCustomizer",
        "org.springframework.ai.anthropic,rateLimitAnthropicCustomizer",
        "org.apache.hc,rateLimitApacheCustomizer",
        "com.google.genai,rateLimitGoogleHooks",
        "software.amazon,rateLimitBedrockHooks",
        "org.springframework.boot.actuate,rateLimitsEndpoint",
        "org.springframework.boot.health,ratelimitHealthIndicator",
        "org.springframework.data.redis,rateLimitRedisStore"
    })
    void startsWithoutEachOptionalLibrary(String library, String bean) {
        runner.withPropertyValues("management.endpoints.web.exposure.include=ratelimits")
                .withClassLoader(new FilteredClassLoader(library))
                .run(context -> assertThat(context).hasSingleBean(Engine.class).doesNotHaveBean(bean));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "retry.max-atempts=3|retry.max-atempts",
                "retry.max-attempts=0|retry.max-attempts",
                "retry.max-backoff=1ms|retry.max-backoff",
                "deadline.interactive=-1s|deadline.interactive",
                "deadline.other=soon|deadline.other",
                "queue.background-share=0|queue.background-share",
                "store=disk|store",
                "provider.openai.type=openai|provider.openai.type",
                "store=redis|store",
                "providers.x.base-url=localhost:80|providers.x.base-url",
                "providers.x.limits.requests=5|providers.x.base-url",
                "providers.openai.type=opnai|providers.openai.type",
                "providers.openai.limits.requests=0|providers.openai.limits.requests",
                "providers.openai.limit.requests=1|providers.openai.limit.requests",
                "providers.openai.models[0].limits.tokens=1|providers.openai.models[0].name",
                "providers.openai.headers[0].limit=a|providers.openai.headers[0].remaining",
                "providers.openai.error-codes[0].code=a|providers.openai.error-codes[0].kind",
                "fallbacks[0].provider=nobody|fallbacks[0].provider",
                "mode=watch|mode",
                "per-tenant.requests=0|per-tenant.requests",
                "per-tenant.also[0].tokens=5|per-tenant.also[0].period",
                "tenants[0].limits.requests=1|tenants[0].name",
                "providers.openai.pool[0].model=m|providers.openai.pool[0].api-key",
                "providers.azure-openai.pool[0].api-key=k|providers.azure-openai.pool[0].base-url",
                "providers.openai.charging.output-factor=5|providers.openai.charging.output-factor"
            })
    void badConfigurationStopsStartUpAndIsNamed(String setting, String property) {
        runner.withPropertyValues("ratelimit." + setting)
                .run(context -> assertThat(context).getFailure().hasStackTraceContaining("ratelimit." + property));
    }

    @Test
    void theLongestBaseUrlWinsAndTheUsersEntryOutranksBuiltInOnes() {
        runner.withBean(ProviderType.class, () -> ProviderType.named("acme").hosts("*.acme.test"))
                .withPropertyValues(
                        "ratelimit.providers.gate.base-url=http://my_gate:8080",
                        "ratelimit.providers.team.base-url=http://my_gate:8080/team/",
                        "ratelimit.providers.mine.base-url=https://api.openai.com/v1")
                .run(context -> {
                    Engine engine = context.getBean(Engine.class);
                    Function<String, Object> endpoint =
                            url -> engine.endpoints().find(URI.create(url));
                    assertThat(endpoint.apply("http://MY_gate:8080/team/x"))
                            .isSameAs(engine.endpoints().named("team"));
                    assertThat(endpoint.apply("http://my_gate:8080/teams"))
                            .isSameAs(engine.endpoints().named("gate"));
                    assertThat(endpoint.apply("http://my_gate:8081/team")).isNull();
                    assertThat(endpoint.apply("https://api.openai.com:443/v1/x"))
                            .isSameAs(engine.endpoints().named("mine"));
                    assertThat(endpoint.apply("https://eu.acme.test/x")).isNotNull();
                    assertThat(engine.endpoints().describe()).contains("mine (openai) at https://api.openai.com/v1");
                });
    }

    @Test
    void aProviderCanBeAddedInPropertiesAlone() {
        Sim sim = new Sim(
                "providers.p.credential-header=Acme-Key",
                "providers.p.headers[0].remaining=Acme-Left",
                "providers.p.headers[0].reset=Acme-Back",
                "providers.p.headers[0].reset-format=milliseconds",
                "providers.p.error-codes[0].code=420",
                "providers.p.error-codes[0].kind=request-rate");
        Fault spent = Fault.of(420, "").withHeader("Acme-Left", "0");
        // One reading is tested after 5 s; the second bears it out.
        SimCall call = sim.script(spent.withHeader("Acme-Back", "25000"), spent.withHeader("Acme-Back", "20000"))
                .one();
        assertThat(call.gap(1) + call.gap(2)).isBetween(25.0, 25.4);
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void saysAtStartUpWhatIsCovered(CapturedOutput output) {
        runner.withPropertyValues("ratelimit.providers.gate.base-url=http://gate.test")
                .run(context -> assertThat(output.getOut())
                        .contains(
                                "gate (auto) at http://gate.test",
                                "WebClient, RestClient, RestTemplate, Spring AI OpenAI",
                                "not covered automatically: openai-java")
                        .doesNotContain("is not known"));
    }

    @Test
    void healthStaysUpThroughAnOutage() {
        Sim sim = new Sim().always(Fault.overloaded());
        sim.batch(40, call -> {});
        sim.time.advance(5);
        Health health = sim.limiter.health().health();
        assertThat(health.getStatus().getCode()).isEqualTo("UP");
        assertThat(health.getDetails()).containsEntry("outages", List.of(Sim.BASE));
    }

    @Test
    void problemDetailsAreOptIn() {
        runner.run(context -> assertThat(context).doesNotHaveBean(RefusalAdvice.class));
        runner.withBean(Ticker.class, VirtualTicker::new)
                .withPropertyValues("ratelimit.problem-details=true")
                .run(context -> {
                    Function<Refusal, ResponseEntity<ProblemDetail>> answer =
                            refusal -> context.getBean(RefusalAdvice.class)
                                    .refused(new RateLimitException(new CallOutcome(
                                            CallOutcome.Result.REFUSED,
                                            new Scope("p", "a", "m"),
                                            "",
                                            0,
                                            Duration.ZERO,
                                            null,
                                            refusal,
                                            null,
                                            false)));
                    ResponseEntity<ProblemDetail> timed = answer.apply(new Refusal(
                            Refusal.Reason.DEADLINE, VirtualTicker.START.plusSeconds(58), TimeSource.PROVIDER));
                    assertThat(timed.getStatusCode().value()).isEqualTo(429);
                    assertThat(timed.getHeaders().getFirst("Retry-After")).isEqualTo("58");
                    assertThat(timed.getBody().getDetail()).endsWith("in about a minute.");
                    ResponseEntity<ProblemDetail> untimed = answer.apply(Refusal.of(Refusal.Reason.QUEUE_FULL));
                    assertThat(untimed.getStatusCode().value()).isEqualTo(503);
                    assertThat(untimed.getHeaders().getFirst("Retry-After")).isNull();
                });
    }

    @Test
    void thePropertyReferenceMatchesTheMetadata() throws IOException {
        String reference = Files.readString(Path.of("../docs/configuration.md"));
        JsonNode metadata =
                new JsonMapper().readTree(Path.of("target/classes/META-INF/spring-configuration-metadata.json"));
        Set<String> known = new HashSet<>();
        for (JsonNode property : metadata.path("properties")) {
            known.add(property.path("name").asString());
            assertThat(property.path("description").asString("")).isNotBlank();
            String initial = property.has("defaultValue")
                            && property.path("defaultValue").isValueNode()
                    ? " `" + property.path("defaultValue").asString().replaceAll("\\.0$", "") + "` |"
                    : "";
            assertThat(reference).contains("| `" + property.path("name").asString() + "` |" + initial);
        }
        assertThat(Pattern.compile("(?m)^\\| `(ratelimit\\.[^`]+)` \\|")
                        .matcher(reference)
                        .results()
                        .map(row -> row.group(1)))
                .isNotEmpty()
                .isSubsetOf(known);
        Stream.of(ProviderProperties.class, FallbackProperties.class)
                .flatMap(type -> Stream.concat(Stream.of(type), Stream.of(type.getDeclaredClasses())))
                .filter(Class::isRecord)
                .flatMap(type -> Stream.of(type.getRecordComponents()))
                .forEach(field -> assertThat(reference)
                        .contains(field.getName().replaceAll("([A-Z])", "-$1").toLowerCase(Locale.ROOT) + "`"));
    }

    @Test
    void theApplicationsRetryPoliciesDecideBelowTheHintAndTheSafetyRules() {
        List<Integer> seen = new ArrayList<>();
        RetryPolicy eightTimes = new MaxAttemptsRetryPolicy(8) {
            @Override
            public void registerThrowable(RetryContext context, Throwable failure) {
                seen.add(((AttemptFailure) failure).diagnosis().status());
                super.registerThrowable(context, failure);
            }
        };
        FixedBackOffPolicy threeSeconds = new FixedBackOffPolicy();
        threeSeconds.setBackOffPeriod(3000);
        Sim sim = new Sim();
        runner.withBean(Ticker.class, () -> sim.time)
                .withBean("rateLimitRetryPolicy", RetryPolicy.class, () -> eightTimes)
                .withBean("rateLimitBackOffPolicy", FixedBackOffPolicy.class, () -> threeSeconds)
                .withBean("unrelated", RetryPolicy.class, () -> new MaxAttemptsRetryPolicy(1))
                .withPropertyValues("ratelimit.providers.p.base-url=" + Sim.BASE)
                .run(context -> {
                    Engine engine = context.getBean(Engine.class);
                    SimCall call = sim.always(Fault.serverError())
                            .script(Fault.rateLimited(Duration.ofSeconds(9)))
                            .call()
                            .start(engine);
                    sim.finish();
                    assertThat(seen).containsExactly(429, 500, 500, 500, 500, 500, 500, 500);
                    assertThat(call.gap(1)).isBetween(9.0, 10.1);
                    assertThat(call.gap(2)).isBetween(3.0, 3.1);
                    SimCall timedOut = sim.always(Fault.of(504, "")).call().start(engine);
                    sim.finish();
                    assertThat(timedOut.sentAt).hasSize(1);
                });
    }
}
