package dev.ratelimit.internal.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.support.RedisServer;
import dev.ratelimit.testkit.Quota;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;

class RedisStoreTest extends StoreContract {

    private RedisServer server;
    private LettuceConnectionFactory factory;
    private StringRedisTemplate keys;

    @BeforeAll
    void startRedis() {
        server = new RedisServer();
        factory = server.connect();
        keys = new StringRedisTemplate(factory);
    }

    @AfterAll
    void stopRedis() {
        if (server != null) {
            factory.destroy();
            server.close();
        }
    }

    @Override
    LettuceConnectionFactory redis() {
        return factory;
    }

    @ParameterizedTest
    @ValueSource(strings = {"kill", "freeze", "flush"})
    void aJobLosesAndRepeatsNothingWhenRedisFailsInTheMiddle(String fault) throws IOException {
        sharing = new RedisSettings(prefix, "", 1, 2, 4);
        provider.quota(Quota.perMinute(2400, 0).withFilled(0.02));
        List<Instance> fleet = List.of(instance(), instance());
        List<CompletableFuture<Integer>> calls = new ArrayList<>();
        fleet.forEach(each -> calls.addAll(each.send(120, PLAIN)));
        await().until(() -> provider.accepted() > 60);
        try {
            switch (fault) {
                case "kill" -> server.kill();
                case "freeze" -> server.frozen(true);
                default -> server.send("FLUSHALL");
            }
            if (!fault.equals("flush")) {
                await().until(() -> fleet.stream().allMatch(each -> each.store.degraded()));
                assertThat(fleet.get(0).limiter.health().health().getDetails()).containsEntry("store", "degraded");
            }
            assertThat(fleet.get(0).send(20, CallOptions.of(Priority.INTERACTIVE)))
                    .extracting(CompletableFuture::join)
                    .containsOnly(200);
        } finally {
            if (fault.equals("kill")) {
                server.start();
            }
            server.frozen(false);
        }
        assertThat(calls).extracting(CompletableFuture::join).containsOnly(200);
        assertThat(provider.accepted()).isEqualTo(260);
        assertThat(provider.refused()).isLessThan(26);
        await().until(() -> fleet.stream().noneMatch(each -> each.store.degraded()));
        assertThat(fleet.get(0).send(PLAIN).join()).isEqualTo(200);
    }

    @Test
    void withoutRedisAnInstanceTakesOnlyItsShare() {
        Instance alone = instance("providers.p.limits.requests=20", "providers.p.limits.period=1h");
        alone.store.stop();
        List<CompletableFuture<Integer>> calls = alone.send(20, PLAIN);
        await().until(() -> calls.stream().allMatch(CompletableFuture::isDone));
        assertThat(provider.requests()).isEqualTo(10);
    }

    @Test
    void aLongCallKeepsItsSlotAndAKilledInstancesComesBack() {
        sharing = new RedisSettings(prefix, "", 4, 5, 4);
        provider.latency(Duration.ofSeconds(60), Duration.ofSeconds(60));
        Instance doomed = instance("providers.p.per-model.concurrent=1");
        CompletableFuture<Integer> running = doomed.send(PLAIN);
        await().until(() -> provider.accepted() == 1);
        provider.latency(Duration.ZERO, Duration.ZERO);
        Instance survivor = instance("providers.p.per-model.concurrent=1");
        // Its deadline is longer than a lease.
        assertThat(survivor.refusal(Duration.ofSeconds(6)).reason()).isEqualTo(Refusal.Reason.DEADLINE);
        doomed.close();
        assertThat(survivor.send(5, PLAIN)).extracting(CompletableFuture::join).containsOnly(200);
        assertThat(provider.accepted()).isEqualTo(6);
        running.cancel(true);
    }

    @Test
    void everyKeyExpiresAndHoldsNoCredential() {
        provider.quota(Quota.perMinute(100, 5000)).latency(Duration.ofMillis(500), Duration.ofMillis(500));
        instance().send(PLAIN).join();
        assertThat(keys.keys(prefix + "*")).hasSizeGreaterThanOrEqualTo(3).allSatisfy(key -> {
            assertThat(key).startsWith(prefix + ":v1:").doesNotContain("SECRET");
            assertThat(keys.getExpire(key, TimeUnit.MILLISECONDS)).isNotEqualTo(-1);
            assertThat(key.endsWith("#budget") ? keys.opsForValue().get(key) : "")
                    .doesNotContain("SECRET", "MARKER");
        });
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
    {                                             | not json
    [120, 9000, 9000, 4800, 0, 2, 150, -35]       | []
    rate=85.0                                     | rate=0
    capacity=500.0                                | capacity=NaN
    "used": 120                                   | "used": "many"
    "unit": 0                                     | "unit": 99
    "ends": 4102444800000                         | "ends": null
    "waiters": {}                                 | "waiters": {"x": 1}
    """)
    void aDocumentThatCannotBeUsedIsReplaced(String sound, String broken) throws IOException {
        keys.opsForValue()
                .set(
                        prefix + ":v1:{p/team}:p/team/m#budget",
                        new ClassPathResource("redis/budget-v1.json")
                                .getContentAsString(UTF_8)
                                .replace(sound, broken));
        keys.opsForValue().set(prefix + ":v1:{p/team}:p/team/m#slots", "no set");
        keys.opsForList().leftPush(prefix + ":v1:{p/team}:p/team#budget", "no string");
        Instance instance = instance();
        assertThat(instance.send(5, PLAIN)).extracting(CompletableFuture::join).containsOnly(200);
        assertThat(instance.store.degraded()).isFalse();
    }

    @Test
    void anAccountsBlockThatRelease1StoredIsObeyedAndTested() {
        long now = System.currentTimeMillis();
        String block = """
            {"epoch":"1","totals":[0,0,0,0,0,0,0,0],"waiters":{},"parts":{"pause":
            {"id":"a:1","at":%d,"ends":%d,"set":%1$d,"lifted":0,"state":"why=4.0 dated=0.0"}}}""";
        keys.opsForValue().set(prefix + ":v1:{p/team}:p/team#budget", block.formatted(now + 60_000, now + 3_600_000));
        assertThat(instance().refusal().reason()).isEqualTo(Refusal.Reason.BILLING);
        keys.opsForValue().set(prefix + ":v1:{p/team}:p/team#budget", block.formatted(now - 60_000, now + 3_600_000));
        assertThat(instance().send(5, PLAIN))
                .extracting(CompletableFuture::join)
                .containsOnly(200);
    }

    @Test
    void bookingsThatComeDuringAnExchangeGoTogetherInTheNext() throws IOException {
        provider.quota(Quota.perMinute(1_000_000, 0));
        Instance instance = instance();
        instance.send(PLAIN).join();
        long before = instance.store.trips();
        server.frozen(true);
        List<CompletableFuture<Integer>> calls = instance.send(100, PLAIN);
        server.frozen(false);
        await().until(() -> instance.limiter.controls.queueDepth(Priority.NORMAL) == 0);
        assertThat(instance.store.trips() - before).isLessThan(20);
        assertThat(calls).extracting(CompletableFuture::join).containsOnly(200);
    }

    /** The fixture is what release 0.1.0 stores, with its times in the year 2100. It must never be edited. */
    @Test
    void readsFormatVersion1() throws IOException {
        keys.opsForValue()
                .set(
                        prefix + ":v1:{p/team}:p/team/m#budget",
                        new ClassPathResource("redis/budget-v1.json").getContentAsString(UTF_8),
                        Duration.ofMinutes(1));
        Instance instance = instance();
        assertThat(instance.refusal().retryAt()).isAfter(Instant.parse("2099-12-31T23:59:00Z"));
        ScopeView scope = instance.limiter.scopes().get(0);
        assertThat(scope.pause().reason()).isEqualTo(ScopeView.Reason.HINT);
        assertThat(scope.limits())
                .extracting(limit -> limit.name() + " " + limit.limit())
                .containsExactlyInAnyOrder("ramp 85.0", "requests 500.0", "learned-requests 294.0");
        assertThat(scope.slots().get(0).cap()).isEqualTo(12);
    }

    @Test
    void whatWasSpentOfAWindowDuringAnOutageIsBookedAfterIt() {
        Instance instance = instance("providers.p.limits.requests=20", "providers.p.limits.period=1h");
        instance.send(PLAIN).join();
        instance.store.stop();
        instance.send(8, PLAIN).forEach(CompletableFuture::join);
        instance.store.start();
        List<CompletableFuture<Integer>> rest = instance.send(20, PLAIN);
        await().until(() -> rest.stream().allMatch(CompletableFuture::isDone));
        assertThat(provider.requests()).isBetween(12L, 20L);
    }

    @Test
    void manyInstancesOnOneHotKeyAllGetTheirTurn() {
        List<Instance> fleet = Stream.generate(() -> instance("providers.p.per-model.requests=6000"))
                .limit(6)
                .toList();
        List<CompletableFuture<Integer>> calls =
                fleet.stream().flatMap(each -> each.send(60, PLAIN).stream()).toList();
        assertThat(calls).extracting(CompletableFuture::join).containsOnly(200);
        // A decision each, at most one report each that found no decision to ride on, and the lease renewals.
        assertThat(fleet.stream().mapToLong(each -> each.store.trips()).sum()).isLessThan(3L * calls.size());
    }
}
