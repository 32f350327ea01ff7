package dev.ratelimit.poll;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.support.VirtualTicker;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CancellationException;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.springframework.http.ResponseEntity;
import org.springframework.web.reactive.function.client.WebClientResponseException;
import reactor.core.publisher.Mono;

class PollingTest {

    private final VirtualTicker time = new VirtualTicker();
    private final Poller poller = new Poller(time, new Random(5)::nextDouble);
    private final PollPlan plan = PollPlan.until(VirtualTicker.START.plusSeconds(3600));
    private final List<Double> checks = new ArrayList<>();

    private <T> Mono<T> status(IntFunction<T> answer) {
        return Mono.fromCallable(() -> {
            checks.add(time.now());
            return answer.apply(checks.size());
        });
    }

    @Test
    void theIntervalGrowsWithinItsBoundsWithJitter() throws Exception {
        Poll<Integer> poll = poller.start(plan, status(count -> count), count -> count == 30);
        time.advance(3000);
        assertThat(poll.await()).isEqualTo(30);
        List<Double> gaps = IntStream.range(1, 30)
                .mapToObj(i -> checks.get(i) - checks.get(i - 1))
                .toList();
        assertThat(gaps).allMatch(gap -> gap >= 2 && gap <= 60).doesNotHaveDuplicates();
        assertThat(gaps.get(0)).isLessThan(4);
        assertThat(gaps.get(28)).isGreaterThan(45);
        assertThat(time.timers()).isZero();
    }

    @Test
    void aHintOrARefusalDelaysTheNextCheckEvenWhenWoken() {
        Poll<ResponseEntity<String>> poll = poller.start(
                plan,
                status(count -> {
                    if (count == 2) {
                        throw WebClientResponseException.create(
                                429,
                                "",
                                ResponseEntity.ok()
                                        .header("Retry-After", "200")
                                        .build()
                                        .getHeaders(),
                                new byte[0],
                                null);
                    }
                    return ResponseEntity.ok()
                            .header("openai-poll-after-ms", "90000")
                            .body("running");
                }),
                answer -> false);
        time.advance(5);
        poll.wake();
        time.advance(400);
        assertThat(checks.get(1) - checks.get(0)).isBetween(89.99, 100.0);
        assertThat(checks.get(2) - checks.get(1)).isBetween(200.0, 221.0);
    }

    @Test
    void canBeWokenAndCancelled() {
        Poll<Integer> poll = poller.start(
                plan.every(Duration.ofMinutes(5), Duration.ofMinutes(5)), status(count -> count), count -> false);
        time.advance(10);
        IntStream.range(0, 50).forEach(webhook -> poll.wake());
        time.advance(5);
        poll.cancel();
        time.advance(3000);
        assertThat(checks).containsExactly(10.0);
        assertThatThrownBy(poll::await).isInstanceOf(CancellationException.class);
    }

    @Test
    void failuresOnlyDelayAndTheDeadlineReportsTheLast() {
        Poll<Object> poll = poller.start(
                plan,
                status(count -> {
                    throw new IllegalStateException("down");
                }),
                any -> true);
        time.advance(3600);
        assertThatThrownBy(poll::await).isInstanceOf(TimeoutException.class).hasRootCauseMessage("down");
        assertThat(checks).hasSizeBetween(60, 80);
    }

    @Test
    void resumesFromAStoredDueTime() {
        AtomicReference<Instant> stored = new AtomicReference<>();
        Poll<Integer> before =
                poller.start(plan, status(count -> count), count -> false).onDue(stored::set);
        time.advance(200);
        before.cancel();
        checks.clear();
        poller.start(plan.resumeAt(stored.get()), status(count -> count), count -> true);
        time.advance(100);
        assertThat(checks)
                .singleElement()
                .satisfies(at -> assertThat(VirtualTicker.START.plus(Ticker.duration(at)))
                        .isCloseTo(stored.get(), within(1, ChronoUnit.MILLIS)));
    }

    @Test
    void aBlockingStatusCallRunsOffTheTimersThread() throws Exception {
        Poll<String> poll =
                poller.startBlocking(plan, () -> Thread.currentThread().getName(), name -> true);
        time.advance(3);
        assertThat(poll.await()).startsWith("boundedElastic");
    }

    @Test
    void statusCallsHaveTheirOwnBudget() {
        Sim sim = new Sim("providers.p.per-model.requests=1");
        sim.batch(3, call -> {});
        List<SimCall> statuses =
                sim.batch(10, call -> call.set(each -> each.method = "GET").url = Sim.BASE + "/v1/batches/b1");
        sim.time.advance(2);
        assertThat(statuses).allMatch(SimCall::succeeded);
    }
}
