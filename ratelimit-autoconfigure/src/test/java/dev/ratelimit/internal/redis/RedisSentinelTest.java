package dev.ratelimit.internal.redis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.support.RedisServer;
import dev.ratelimit.testkit.Quota;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.data.redis.connection.RedisSentinelConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

class RedisSentinelTest extends StoreContract {

    private RedisServer master;
    private RedisServer sentinel;
    private LettuceConnectionFactory factory;

    @BeforeAll
    void startSentinel() {
        master = new RedisServer();
        sentinel = new RedisServer("--sentinel");
        sentinel.send("SENTINEL MONITOR main 127.0.0.1 " + master.port + " 1");
        factory = RedisServer.started(new LettuceConnectionFactory(
                new RedisSentinelConfiguration("main", Set.of("127.0.0.1:" + sentinel.port))));
    }

    @AfterAll
    void stopSentinel() {
        if (factory != null) {
            factory.destroy();
        }
        Stream.of(sentinel, master).filter(Objects::nonNull).forEach(RedisServer::close);
    }

    @Override
    LettuceConnectionFactory redis() {
        return factory;
    }

    /** A master that is only demoted keeps its connections, and refuses every write on them. */
    @ParameterizedTest
    @ValueSource(strings = {"dies", "is demoted"})
    void aJobLosesAndRepeatsNothingWhenAReplicaTakesOver(String fate) {
        try (RedisServer doomed = new RedisServer("--repl-diskless-sync-delay", "0");
                RedisServer replica = new RedisServer("--replicaof", "127.0.0.1", "" + doomed.port);
                RedisServer watcher = new RedisServer("--sentinel")) {
            await().until(() -> replica.send("INFO replication").contains("master_link_status:up"));
            watcher.send("SENTINEL MONITOR main 127.0.0.1 " + doomed.port + " 1");
            watcher.send("SENTINEL SET main down-after-milliseconds 1000 failover-timeout 5000");
            await().until(() -> watcher.send("SENTINEL REPLICAS main").contains("ok"));
            LettuceConnectionFactory usual = factory;
            factory = RedisServer.started(new LettuceConnectionFactory(
                    new RedisSentinelConfiguration("main", Set.of("127.0.0.1:" + watcher.port))));
            try {
                sharing = new RedisSettings(prefix, "", 1, 2, 4);
                String[] caps = {"per-tenant.requests=9000", "per-tenant.period=month"};
                provider.quota(Quota.perMinute(2400, 0).withFilled(0.02));
                List<Instance> fleet = List.of(instance(caps), instance(caps));
                List<CompletableFuture<Integer>> calls = fleet.stream()
                        .flatMap(each -> each.send(200, PLAIN.tenant("ann")).stream())
                        .toList();
                await().until(() -> provider.accepted() > 80);
                if (fate.equals("dies")) {
                    doomed.kill();
                } else {
                    watcher.send("SENTINEL FAILOVER main");
                    await().until(() -> watcher.send("SENTINEL GET-MASTER-ADDR-BY-NAME main")
                            .contains("" + replica.port));
                    doomed.send("REPLICAOF 127.0.0.1 " + replica.port);
                }
                await().until(() -> replica.send("INFO replication").contains("role:master"));
                assertThat(calls).extracting(CompletableFuture::join).containsOnly(200);
                assertThat(provider.accepted()).isEqualTo(400);
                assertThat(provider.refused()).isLessThan(40);
                await().until(() -> fleet.stream().noneMatch(each -> each.store.degraded()));
                assertThat(fleet.get(0).send(PLAIN).join()).isEqualTo(200);
                assertThat(replica.send("KEYS " + prefix + "*")).contains("#budget");
                fleet.getFirst().limiter.api.allowances("ann").join();
                await().untilAsserted(() -> assertThat(fleet.get(1)
                                .limiter
                                .api
                                .allowances("ann")
                                .join()
                                .getFirst()
                                .used())
                        .isEqualByComparingTo("400"));
            } finally {
                factory.destroy();
                factory = usual;
            }
        }
    }
}
