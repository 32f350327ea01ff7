package dev.ratelimit.internal.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.assertj.core.api.Assertions.tuple;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.Allowance;
import dev.ratelimit.CallOptions;
import dev.ratelimit.CapPeriod;
import dev.ratelimit.Refusal;
import dev.ratelimit.TenantLimits;
import dev.ratelimit.internal.usage.Amounts;
import dev.ratelimit.internal.usage.Tally;
import dev.ratelimit.internal.usage.Tenant;
import dev.ratelimit.internal.usage.UsageStore;
import dev.ratelimit.support.Client;
import dev.ratelimit.support.RedisServer;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.FakeProvider;
import dev.ratelimit.testkit.Quota;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongBinaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;

/** Tenants' usage in a real Redis: over instances, restarts, outages, applications and an upgrade. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(90)
class SharedUsageTest {
    private static final CallOptions ACME = CallOptions.defaults().tenant("Acme Ltd");
    private static final String TAG = "~tenant/20d825cebc26a7b7d80b8996";
    private static final String VERSION_1 = "ratelimit:v1:{" + TAG + "}:" + TAG + "/-#budget";

    private final FakeProvider provider = FakeProvider.start(Dialect.OPENAI, Quota.unlimited());
    private final RedisServer server = new RedisServer();
    private final LettuceConnectionFactory factory = server.connect();
    private final StringRedisTemplate keys = new StringRedisTemplate(factory);
    private final List<Instance> started = new ArrayList<>();
    private double timeout;

    @BeforeEach
    void fresh() {
        timeout = 8;
        server.send("FLUSHALL");
        provider.latency(Duration.ZERO, Duration.ZERO).reset();
    }

    @AfterEach
    void stopInstances() {
        started.forEach(Instance::close);
        started.clear();
    }

    @AfterAll
    void stop() {
        factory.destroy();
        server.close();
        provider.close();
    }

    private Instance instance(String application, String... caps) {
        started.add(new Instance(factory, new RedisSettings("ratelimit", application, timeout, 20, 4), provider, caps));
        return started.getLast();
    }

    private Instance capped(String application, int requests, String period) {
        return instance(application, "per-tenant.requests=" + requests, "per-tenant.period=" + period);
    }

    private static long served(List<Instance> fleet, int each) {
        List<CompletableFuture<Integer>> calls = fleet.stream()
                .flatMap(instance -> instance.send(each, ACME).stream())
                .toList();
        await().until(() -> calls.stream().allMatch(CompletableFuture::isDone));
        fleet.forEach(instance -> instance.limiter.admission.flushUsage().join());
        return calls.stream().filter(call -> !call.isCompletedExceptionally()).count();
    }

    private static List<Allowance> allowances(Instance instance) {
        return instance.limiter.api.allowances("Acme Ltd").join();
    }

    private static long used(Instance instance) {
        return allowances(instance).getFirst().used().longValueExact();
    }

    @Test
    void aCapHoldsOverInstancesAndARestartAndAChangedOneKeepsWhatWasUsed() {
        assertThat(served(List.of(capped("", 40, "1d"), capped("", 40, "1d")), 60))
                .isEqualTo(40);
        stopInstances();

        assertThat(served(List.of(capped("", 40, "1d")), 5)).isZero();
        assertThat(served(List.of(capped("", 45, "1d")), 9)).isEqualTo(5);
        assertThat(served(List.of(capped("", 47, "month")), 9)).isEqualTo(2);
        assertThat(keys.keys("*")).noneMatch(key -> key.contains("Acme"));
        assertThat(Instant.now().plusSeconds(keys.getExpire("ratelimit:v2:{" + TAG + "}:#usage")))
                .isAfter(allowances(started.getLast()).getFirst().fullAt());
    }

    @Test
    void fourInstancesPassASpendCapByNoMoreThanTheAnswersUnderWay() {
        provider.latency(Duration.ofMillis(20), Duration.ofMillis(20));
        List<Instance> fleet = Stream.generate(() -> instance(
                        "",
                        "per-tenant.spend=100.1",
                        "per-tenant.period=month",
                        "prices[0].model=m",
                        "prices[0].input=75000.000001",
                        "prices[0].output=350000"))
                .limit(4)
                .toList();
        long served = 0;
        for (int round = 0; round < 3; round++) {
            served += served(fleet, 16);
        }

        assertThat(served).isEqualTo(100);
        assertThat(allowances(fleet.getFirst()).getFirst().used()).isEqualByComparingTo("100.0000000004");
    }

    @Test
    void slotsAndAPacedCapAreShared() {
        provider.quota(Quota.unlimited().withConcurrent(2)).latency(Duration.ofMillis(50), Duration.ofMillis(50));
        assertThat(served(
                        List.of(instance("", "per-tenant.concurrent=2"), instance("", "per-tenant.concurrent=2")), 10))
                .isEqualTo(20);
        assertThat(provider.refused()).isZero();
        provider.quota(Quota.unlimited());

        assertThat(capped("", 1, "1m").send(ACME).join()).isEqualTo(200);
        assertThat(Client.outcomeOf(
                                catchThrowable(capped("", 1, "1m").send(ACME.deadline(Duration.ofSeconds(20)))::join))
                        .refusal()
                        .reason())
                .isEqualTo(Refusal.Reason.TENANT_LIMIT);
    }

    @ParameterizedTest
    @ValueSource(strings = {"kill", "freeze"})
    void whatWasUsedDuringAnOutageIsAddedOnceAndNoCallHangs(String fault) throws IOException {
        timeout = 1;
        String[] caps = {
            "per-tenant.requests=1000",
            "per-tenant.period=month",
            "per-tenant.concurrent=4",
            "providers.p.limits.concurrent=4"
        };
        List<Instance> fleet = List.of(instance("", caps), instance("", caps));
        assertThat(served(fleet, 10)).isEqualTo(20);
        server.send("SAVE");
        try {
            if (fault.equals("kill")) {
                server.kill();
            } else {
                server.frozen(true);
            }
            assertThat(served(fleet, 15)).isEqualTo(30);
        } finally {
            if (fault.equals("kill")) {
                server.start();
            }
            server.frozen(false);
        }
        await().until(() -> fleet.stream().noneMatch(each -> each.store.degraded()));

        await().untilAsserted(() -> assertThat(used(instance("", caps))).isEqualTo(50));
        assertThat(fleet.getFirst().refusal(Duration.ofSeconds(8))).isNull();
        assertThat(served(fleet, 5)).isEqualTo(10);
        assertThat(used(fleet.getFirst())).isEqualTo(60);
    }

    @Test
    void aReportWhoseAnswerWasLostCountsOnce() {
        Instance instance = capped("", 100, "month");
        Tenant tenant = instance.limiter.engine.settings().tenants().application();
        long now = System.currentTimeMillis();
        LongBinaryOperator report = (confirmed, requests) -> {
            Amounts added = Amounts.ONE_REQUEST.times(requests);
            Amounts shared = Amounts.ONE_REQUEST.times(confirmed);
            CompletableFuture<UsageStore.Totals> answer = new CompletableFuture<>();
            instance.store.exchange(
                    new UsageStore.Report(
                            tenant,
                            TenantLimits.NONE,
                            now,
                            List.of(new Tally.Count(
                                    CapPeriod.DAY, now, now + 60_000, added.plus(shared), added, shared)),
                            Amounts.NONE,
                            0,
                            Amounts.NONE,
                            List.of()),
                    answer::complete);
            return answer.join().counts().getFirst().used().requests();
        };

        assertThat(report.applyAsLong(0, 3)).isEqualTo(3);
        assertThat(report.applyAsLong(0, 5)).isEqualTo(5);
        assertThat(report.applyAsLong(5, 1)).isEqualTo(6);
    }

    @Test
    void afterAFlushAnInstancePutsBackWhatItKnewEvenIfAnotherCameFirst() {
        Instance veteran = capped("", 100, "month");
        served(List.of(veteran), 30);
        server.send("FLUSHALL");

        assertThat(used(capped("", 100, "month"))).isZero();
        assertThat(used(veteran)).isEqualTo(30);
    }

    /** The fixture is what d11fc21 stored after 25 calls of 6 tokens. It is never edited, so its window is moved here. */
    private Instant storeVersion1() throws IOException {
        Instant end = Instant.now().plus(Duration.ofDays(20)).truncatedTo(ChronoUnit.SECONDS);
        keys.opsForValue()
                .set(
                        VERSION_1,
                        new ClassPathResource("redis/tenant-v1.json")
                                .getContentAsString(UTF_8)
                                .replace("1.801886755602353E9", "" + end.getEpochSecond()),
                        Duration.ofDays(30));
        return end;
    }

    @Test
    void countsOfVersion1CarryOverIntoEachApplicationWhichThenCountApart() throws IOException {
        Instant end = storeVersion1();
        Instance shop = instance("shop", "per-tenant.requests=40", "per-tenant.tokens=100000", "per-tenant.period=30d");
        assertThat(allowances(shop))
                .extracting(Allowance::remaining, Allowance::fullAt)
                .containsExactly(tuple(15L, end), tuple(99_850L, end));

        assertThat(served(List.of(shop), 20)).isEqualTo(15);
        assertThat(served(List.of(capped("search", 30, "month")), 20)).isEqualTo(5);
        assertThat(used(shop)).isEqualTo(40);
    }

    @Test
    void oldAndNewInstancesShareOneCapDuringAnUpgrade() throws IOException {
        storeVersion1();
        Instance upgraded = capped("shop", 40, "30d");
        assertThat(served(List.of(upgraded), 5)).isEqualTo(5);

        assertThat(IntStream.range(0, 4).filter(i -> bookAsVersion1())).hasSize(4);
        assertThat(served(List.of(upgraded), 20)).isEqualTo(6);
        assertThat(bookAsVersion1()).isFalse();
    }

    /** The script for scopes is also the one that d11fc21 ran for tenants. */
    private boolean bookAsVersion1() {
        return keys.execute(Link.LEDGER, List.of(VERSION_1, VERSION_1.replace("#budget", "#slots")), """
                {"waiter":"old","leaseMs":1000,"notAfter":1e15,"keepMs":1000,"release":[],"renew":[],
                 "bookings":[{"lease":"old:1","urgent":true,"test":false,"cost":[1,6,4,2]}],
                 "budgets":[{"epoch":"","slots":99,"owed":[],"put":{},"drop":[],"seen":{},
                             "keep":{"configured:0:40:2592000.0:1.0:also":0}}]}""")
                .contains("granted");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "not json",
                "{}",
                "{\"counts\":{\"month\":{\"ends\":4e12,\"used\":[1]}},\"paces\":{},\"instances\":{}}"
            })
    void aDocumentThatCannotBeUsedIsReplaced(String broken) {
        keys.opsForValue().set(VERSION_1, broken);
        keys.opsForValue().set("ratelimit:v2:{" + TAG + "}:#usage", broken);
        Instance instance = capped("", 3, "month");

        assertThat(served(List.of(instance), 5)).isEqualTo(3);
        assertThat(instance.store.degraded()).isFalse();
    }
}
