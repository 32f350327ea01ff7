package dev.ratelimit.webclient;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Quota;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.http.HttpMethod;
import org.springframework.http.client.reactive.ClientHttpRequest;
import org.springframework.mock.http.client.reactive.MockClientHttpRequest;
import org.springframework.web.reactive.function.client.WebClient;
import org.springframework.web.reactive.function.client.WebClientRequestException;
import reactor.core.publisher.Mono;

/** Requests that fail before the connector has asked for their body. */
@Timeout(60)
class UnsentRequestTest {

    private static final String GENERATION = "{\"model\":\"m\",\"messages\":[]}";

    private final FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
    private final String chat = provider.baseUrl() + "/v1/chat/completions";
    private final SystemTicker time = new SystemTicker();
    private final Limiter limiter = new Limiter(
            time,
            BudgetStore.MEMORY,
            () -> 0.5,
            "providers.fake.base-url=" + provider.baseUrl(),
            "retry.initial-backoff=10ms");
    private final WebClient client =
            WebClient.builder().filter(new RateLimitFilter(limiter.engine)).build();

    @AfterEach
    void stop() {
        time.close();
        provider.close();
    }

    @Test
    void aRequestWithEffectsIsSentAgainIfTheConnectorNeverAskedForItsBodyAndNoFilterCouldHaveChangedThat() {
        AtomicInteger tries = new AtomicInteger();
        WebClient broken = client.mutate()
                .clientConnector((_, _, _) -> {
                    tries.incrementAndGet();
                    return Mono.error(new IOException("Broken pipe"));
                })
                .build();
        Function<WebClient, Integer> triesOf = each -> {
            tries.set(0);
            assertThatThrownBy(() -> each.post()
                            .uri(provider.baseUrl() + "/v1/responses")
                            .bodyValue(Map.of("model", "m", "input", "hi", "background", true))
                            .retrieve()
                            .toBodilessEntity()
                            .block())
                    .isInstanceOf(WebClientRequestException.class);
            return tries.get();
        };
        assertThat(triesOf.apply(broken.mutate()
                        .filter((request, next) -> next.exchange(request))
                        .build()))
                .isOne();
        assertThat(triesOf.apply(broken)).isEqualTo(5);
    }

    @Test
    void aConnectorThatComesForTheBodyAfterItsTimeoutDoesNotGetIt() {
        List<Function<? super ClientHttpRequest, Mono<Void>>> writes = new CopyOnWriteArrayList<>();
        WebClient late = client.mutate()
                .clientConnector((_, _, write) -> {
                    writes.add(write);
                    return Mono.error(new TimeoutException());
                })
                .build();
        assertThatThrownBy(() -> late.post()
                        .uri(chat)
                        .bodyValue(GENERATION)
                        .retrieve()
                        .toBodilessEntity()
                        .block())
                .isInstanceOf(WebClientRequestException.class);

        assertThatThrownBy(() -> writes.getFirst()
                        .apply(new MockClientHttpRequest(HttpMethod.POST, chat))
                        .block())
                .isInstanceOf(CancellationException.class);
    }

    @Test
    void aRequestThatTheConnectorRejectsDoesNotCountAgainstTheHost() {
        Throwable failure = catchThrowable(() -> client.post()
                .uri(chat)
                .header("X-Own", "a\nb")
                .bodyValue(GENERATION)
                .retrieve()
                .toBodilessEntity()
                .block());
        CallOutcome outcome = CallOutcome.from(failure).orElseThrow();

        assertThat(outcome.diagnosis().kind()).isNotEqualTo(Diagnosis.Kind.UNREACHABLE);
        assertThat(outcome.attempts()).isLessThanOrEqualTo(2);
    }
}
