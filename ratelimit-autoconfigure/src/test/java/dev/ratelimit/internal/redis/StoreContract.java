package dev.ratelimit.internal.redis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.TimeSource;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.ReactiveStringRedisTemplate;

/** What every store does. On memory, the "two instances" are one. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(90)
abstract class StoreContract {

    static final CallOptions PLAIN = CallOptions.defaults();

    final FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
    private final List<Instance> started = new ArrayList<>();
    String prefix;
    RedisSettings sharing;

    abstract LettuceConnectionFactory redis();

    Instance instance(String... settings) {
        if (redis() != null || started.isEmpty()) {
            started.add(new Instance(redis(), sharing, provider, settings));
        }
        return started.get(started.size() - 1);
    }

    /** Waits for a pause to reach the store, which no call does. */
    private void awaitPause(String budget, ScopeView.Reason why) {
        await().until(() -> redis() == null
                || new ReactiveStringRedisTemplate(redis())
                        .opsForValue()
                        .get(prefix + ":v1:{p/team}:" + budget + "#budget")
                        .blockOptional()
                        .orElse("")
                        .contains("why=" + why.ordinal()));
    }

    @BeforeEach
    void fresh() {
        prefix = "t" + UUID.randomUUID();
        // Patient, so that a stall of the machine is not taken for an outage.
        sharing = new RedisSettings(prefix, "", 8, 10, 4);
        provider.quota(Quota.unlimited()).latency(Duration.ZERO, Duration.ZERO).reset();
    }

    @AfterEach
    void stopInstances() {
        started.forEach(Instance::close);
        started.clear();
    }

    @AfterAll
    void stopProvider() {
        provider.close();
    }

    @Test
    void aConfiguredLimitHoldsForAllInstancesTogether() {
        String[] limit = {
            "providers.p.limits.requests=10", "providers.p.limits.period=1h", "providers.p.per-model.tokens=1000000"
        };
        List<CompletableFuture<Integer>> calls = Stream.of(instance(limit), instance(limit))
                .flatMap(each -> each.send(8, PLAIN).stream())
                .toList();
        await().until(() -> calls.stream().allMatch(CompletableFuture::isDone));
        assertThat(calls.stream().filter(call -> !call.isCompletedExceptionally()))
                .hasSize(10);
        assertThat(provider.requests()).isEqualTo(10);
    }

    @Test
    void aLimitThatOneInstanceLearnedBindsTheOther() {
        provider.quota(Quota.perMinute(2, 0));
        Instance first = instance();
        IntStream.range(0, 2).forEach(i -> first.send(PLAIN).join());
        assertThat(instance().refusal())
                .extracting(Refusal::reason, Refusal::source)
                .containsExactly(Refusal.Reason.DEADLINE, TimeSource.PROVIDER);
        assertThat(provider.refused()).isZero();
    }

    @Test
    void aPauseHoldsForAnInstanceThatStartsLaterUntilItIsLifted() {
        provider.script(Fault.rateLimited(Duration.ofSeconds(100)), Fault.rateLimited(Duration.ofSeconds(100)));
        Instance first = instance();
        IntStream.range(0, 2)
                .forEach(i -> assertThat(
                                first.send(CallOptions.of(Priority.INTERACTIVE)).join())
                        .isEqualTo(429));
        awaitPause("p/team/m", ScopeView.Reason.HINT);
        Instance second = instance();
        assertThat(second.refusal().retryAt())
                .isCloseTo(Instant.now().plusSeconds(100), within(10, ChronoUnit.SECONDS));
        CompletableFuture<Integer> waiting = second.send(PLAIN);
        first.limiter.controls.reset(scope -> true);
        assertThat(waiting.join()).isEqualTo(200);
        assertThat(provider.requests()).isEqualTo(3);
    }

    @Test
    void aBillingBlockHoldsEverywhere() {
        provider.failAlways(Fault.noCredit());
        Instance first = instance();
        IntStream.range(0, 3).forEach(i -> first.send(PLAIN).join());
        awaitPause("p/team/m", ScopeView.Reason.BILLING);
        assertThat(instance().refusal().reason()).isEqualTo(Refusal.Reason.BILLING);
    }

    @Test
    void slotsAreSharedAndChatIsNotStuckBehindAnotherInstancesBatch() {
        provider.quota(Quota.unlimited().withConcurrent(2)).latency(Duration.ofMillis(100), Duration.ofMillis(100));
        Instance other = instance("providers.p.per-account.concurrent=2");
        List<CompletableFuture<Integer>> batch =
                instance("providers.p.per-account.concurrent=2").send(60, CallOptions.of(Priority.BACKGROUND));

        await().until(() -> provider.accepted() > 2);

        assertThat(other.send(CallOptions.of(Priority.INTERACTIVE)).join()).isEqualTo(200);
        assertThat(provider.accepted())
                .as("served before the batch had been sent")
                .isLessThan(60);
        assertThat(batch).extracting(CompletableFuture::join).containsOnly(200);
        assertThat(provider.refused()).isZero();
    }

    @Test
    void anOperatorsPauseReachesOtherInstancesAndScopesThatAppearLater() {
        Instance first = instance();
        first.limiter.endpoint().change("pause", "p", null, null, null, "1h");
        Instance second = instance();
        await().until(() -> !second.limiter.controls.pauses().isEmpty());
        CompletableFuture<Integer> held = second.send(PLAIN);
        await().until(() -> second.limiter.controls.paused() == 1);
        assertThat(provider.requests()).isZero();

        first.limiter.endpoint().change("resume", null, null, null, true, null);
        assertThat(held.join()).isEqualTo(200);
    }
}
