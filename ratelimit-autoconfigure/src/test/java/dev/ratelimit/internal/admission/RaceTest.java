package dev.ratelimit.internal.admission;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.internal.call.Attempt;
import dev.ratelimit.internal.call.Call;
import dev.ratelimit.internal.call.CallRequest;
import dev.ratelimit.internal.provider.HeaderView;
import java.net.URI;
import java.time.Duration;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Grants, cancellations and deadlines race on real threads; whichever wins, a call ends once and frees its slot. */
class RaceTest {

    private static final int CALLS = 20_000;

    @Test
    void grantCancelAndTimeoutNeverLoseOrDoubleASlot() throws Exception {
        ExecutorService threads = Executors.newFixedThreadPool(6);
        try (SystemTicker ticker = new SystemTicker()) {
            Limiter limiter = new Limiter(
                    ticker,
                    BudgetStore.MEMORY,
                    () -> 0.5,
                    "providers.p.base-url=http://p.test",
                    "providers.p.per-account.concurrent=2");
            AtomicIntegerArray endings = new AtomicIntegerArray(CALLS);
            Semaphore window = new Semaphore(16);
            AtomicInteger most = new AtomicInteger();
            limiter.listeners.add(new RateLimitListener() {
                @Override
                public void onOutcome(CallOutcome outcome, String key) {
                    endings.incrementAndGet(Integer.parseInt(key));
                    window.release();
                }
            });
            URI uri = URI.create("http://p.test/v1/models");
            Random random = new Random(3);
            for (int i = 0; i < CALLS; i++) {
                assertThat(window.tryAcquire(30, TimeUnit.SECONDS)).isTrue();
                HeaderView headers = HeaderView.ofSingle(CallOptions.defaults()
                        .key("" + i)
                        .deadline(Duration.ofMillis(random.nextBoolean() ? 1 : 20_000))
                        .headers());
                Call call = limiter.engine.call(
                        limiter.engine.endpoints().find(uri),
                        new CallRequest("GET", uri, headers, null, false, () -> true, null, false, null));
                call.start(new Call.Transport() {
                    @Override
                    public void send(Attempt attempt) {
                        threads.execute(() -> {
                            most.accumulateAndGet(
                                    limiter.scopes().get(0).slots().get(0).running(), Math::max);
                            attempt.head(200, HeaderView.of(Map.of()), 1);
                            attempt.decide(Attempt.Body.OPEN, () -> false);
                            attempt.close(Attempt.Body.OPEN);
                            attempt.close(Attempt.Body.OPEN);
                        });
                    }

                    @Override
                    public void giveUp(CallOutcome outcome) {}
                });
                if (random.nextInt(3) == 0) {
                    threads.execute(call::cancel);
                }
            }
            assertThat(window.tryAcquire(16, 30, TimeUnit.SECONDS)).isTrue();
            threads.shutdown();
            assertThat(threads.awaitTermination(30, TimeUnit.SECONDS)).isTrue();
            assertThat(IntStream.range(0, CALLS).map(endings::get)).containsOnly(1);
            assertThat(most).hasValueBetween(1, 2);
            assertThat(limiter.running()).isZero();
        }
    }
}
