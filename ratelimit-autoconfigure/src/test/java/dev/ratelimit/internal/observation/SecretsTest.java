package dev.ratelimit.internal.observation;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.read.ListAppender;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Client;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import io.github.resilience4j.ratelimiter.RateLimiterRegistry;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationHandler;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.http.ResponseEntity;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Mono;
import tools.jackson.databind.json.JsonMapper;

class SecretsTest {

    private static final List<Observation.Context> SPANS = new CopyOnWriteArrayList<>();
    private static final List<String> EVENTS = new CopyOnWriteArrayList<>();

    static final class Spans implements ObservationHandler<Observation.Context> {
        @Override
        public boolean supportsContext(Observation.Context context) {
            return true;
        }

        @Override
        public void onEvent(Observation.Event event, Observation.Context context) {
            EVENTS.add(event.getContextualName());
        }

        @Override
        public void onStop(Observation.Context context) {
            SPANS.add(context);
        }
    }

    @Test
    void noKeyQueryPromptOrErrorTextIsRecordedAnywhere() {
        try (FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.perMinute(100, 9000));
                ConfigurableApplicationContext context = Apps.start(
                        provider, List.of(Spans.class), "management.endpoints.web.exposure.include=ratelimits")) {
            ch.qos.logback.classic.Logger ours =
                    (ch.qos.logback.classic.Logger) LoggerFactory.getLogger("dev.ratelimit");
            ListAppender<ILoggingEvent> log = new ListAppender<>();
            log.start();
            ours.addAppender(log);
            ours.setLevel(Level.TRACE);
            StringBuilder recorded = new StringBuilder();
            Mono<ResponseEntity<Void>> call = context.getBean(WebClient.Builder.class)
                    .build()
                    .post()
                    .uri(provider.baseUrl() + "/v1/chat/completions?key=MARKER")
                    .header("Authorization", "Bearer sk-MARKER")
                    .bodyValue(Client.body("m", false))
                    .exchangeToMono(ClientResponse::toBodilessEntity);
            provider.script(Fault.of(
                    500,
                    "{\"error\":{\"message\":\"Bad key sk-MARKER\",\"code\":\"sk-MARKER\",\"type\":\"key MARKER\"}}"));
            recorded.append(call.block().getHeaders().getFirst(CallOutcome.HEADER));
            provider.failAlways(Fault.of(402, "{\"error\":{\"message\":\"No credit on sk-MARKER\"}}"));
            for (int i = 0; i < 3; i++) {
                recorded.append(call.block().getHeaders().getFirst(CallOutcome.HEADER));
            }
            RateLimitException refused = (RateLimitException) catchThrowable(call::block);
            recorded.append(refused).append(refused.outcome());
            await().until(() -> SPANS.stream()
                            .filter(span -> "ratelimit.call".equals(span.getName()))
                            .count()
                    == 5);
            ours.setLevel(Level.INFO);
            ours.detachAppender(log);

            log.list.forEach(event -> recorded.append(event.getFormattedMessage())
                    .append(ThrowableProxyUtil.asString(event.getThrowableProxy())));
            context.getBean(MeterRegistry.class).getMeters().stream()
                    .filter(meter -> meter.getId().getName().startsWith("ratelimit"))
                    .forEach(meter -> recorded.append(meter.getId()));
            List<Observation.Context> spans = SPANS.stream()
                    .filter(span -> "ratelimit.call".equals(span.getName()))
                    .toList();
            spans.forEach(span -> recorded.append(span.getAllKeyValues()).append(span.getError()));
            recorded.append(EVENTS)
                    .append(new JsonMapper()
                            .writeValueAsString(
                                    context.getBean(RateLimitsEndpoint.class).scopes(null, null, null)))
                    .append(context.getBean(RateLimitsHealth.class).health());
            context.getBean(RateLimiterRegistry.class)
                    .getAllRateLimiters()
                    .forEach(limiter -> recorded.append(limiter.getName()));

            assertThat(recorded).doesNotContain("MARKER").contains("ratelimit.tokens", "recentAttempts", "BILLING");
            assertThat(spans)
                    .hasSize(5)
                    .allSatisfy(span -> assertThat(
                                    span.getParentObservation().getContextView().getName())
                            .isEqualTo("http.client.requests"));
            assertThat(EVENTS).contains("attempt ended with transient, status 500");
        }
    }
}
