package dev.ratelimit.internal.restclient;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.internal.admission.SystemTicker;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.spring.ClientPools;
import dev.ratelimit.okhttp.RateLimitOkHttpInterceptor;
import dev.ratelimit.restclient.RateLimitInterceptor;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Quota;
import dev.ratelimit.webclient.RateLimitFilter;
import java.io.IOException;
import java.time.Clock;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import okhttp3.Call;
import okhttp3.Connection;
import okhttp3.EventListener;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import okhttp3.RequestBody;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.springframework.http.client.ReactorClientHttpRequestFactory;
import org.springframework.http.client.reactive.ReactorClientHttpConnector;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.netty.http.client.HttpClient;

/** By the limiter's clock, each client takes minutes to connect and minutes to get its answer. The request left between the two. */
class LeavingTimeTest {

    private static final String BODY = "{\"model\":\"m\",\"messages\":[]}";
    private static final double CONNECT_SECONDS = 200;
    private static final double ANSWER_SECONDS = 100;

    private final FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.perMinute(100, 0));
    private final String chat = provider.baseUrl() + "/v1/chat/completions";
    private final SkippingTicker time = new SkippingTicker();
    private final Limiter limiter =
            new Limiter(time, BudgetStore.MEMORY, () -> 0.5, "providers.p.base-url=" + provider.baseUrl());
    private final HttpClient netty = HttpClient.newConnection()
            .doOnConnect(_ -> time.skipped = CONNECT_SECONDS)
            .doOnResponse((_, _) -> time.skipped = CONNECT_SECONDS + ANSWER_SECONDS);

    private static final class SkippingTicker implements Ticker {
        private final SystemTicker real = new SystemTicker();
        private volatile double skipped;

        @Override
        public double now() {
            return real.now() + skipped;
        }

        @Override
        public Clock clock() {
            return real.clock();
        }

        @Override
        public Runnable schedule(double seconds, Runnable task) {
            return real.schedule(seconds, task);
        }

        @Override
        public void dispatch(Runnable task) {
            real.dispatch(task);
        }
    }

    @AfterEach
    void stop() {
        time.real.close();
        provider.close();
    }

    private void assertThatTheLimitIsKnownAsOfAfterConnecting() {
        assertThat(time.skipped).isPositive();
        assertThat(limiter.scopes().getFirst().limits())
                .filteredOn(limit -> limit.source() == ScopeView.Source.HEADER)
                .isNotEmpty()
                .allSatisfy(limit -> assertThat(limit.evidence()).containsPattern(" 1\\d\\d s ago"));
    }

    @Test
    void webClient() {
        WebClient.builder()
                .filter(new RateLimitFilter(limiter.engine))
                .clientConnector(new ReactorClientHttpConnector(netty))
                .build()
                .post()
                .uri(chat)
                .bodyValue(BODY)
                .retrieve()
                .toBodilessEntity()
                .block();
        assertThatTheLimitIsKnownAsOfAfterConnecting();
    }

    @Test
    void restClient() {
        RestClient.builder()
                .requestFactory(new RoutingRequestFactory(
                        new ReactorClientHttpRequestFactory(netty), new RateLimitInterceptor(limiter.engine)))
                .build()
                .post()
                .uri(chat)
                .body(BODY)
                .retrieve()
                .toBodilessEntity();
        assertThatTheLimitIsKnownAsOfAfterConnecting();
    }

    @Test
    void okHttp() throws IOException {
        new OkHttpClient.Builder()
                .addInterceptor(new RateLimitOkHttpInterceptor(limiter.engine))
                .eventListener(new EventListener() {
                    @Override
                    public void connectionAcquired(Call call, Connection connection) {
                        time.skipped = CONNECT_SECONDS;
                    }

                    @Override
                    public void responseHeadersStart(Call call) {
                        time.skipped = CONNECT_SECONDS + ANSWER_SECONDS;
                    }
                })
                .build()
                .newCall(new Request.Builder()
                        .url(chat)
                        .post(RequestBody.create(BODY, null))
                        .build())
                .execute()
                .close();
        assertThatTheLimitIsKnownAsOfAfterConnecting();
    }

    @Test
    void reactorNettysEventLoopIsFound() {
        List<Executor> loops = new CopyOnWriteArrayList<>();
        WebClient.builder()
                .clientConnector(new ReactorClientHttpConnector(netty))
                .build()
                .get()
                .uri(provider.baseUrl() + "/v1/models")
                .httpRequest(request -> loops.add(ClientPools.eventLoop(request)))
                .retrieve()
                .toBodilessEntity()
                .block();
        assertThat(loops).hasSize(1).doesNotContainNull();
    }
}
