package dev.ratelimit.internal.redis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.CallOptions;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.support.RedisServer;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

class RedisClusterTest extends StoreContract {

    private final List<RedisServer> nodes = new ArrayList<>();
    private LettuceConnectionFactory factory;

    @BeforeAll
    void formCluster() {
        int firstBus = RedisServer.freePort();
        for (int i = 0; i < 3; i++) {
            RedisServer node = new RedisServer(
                    "--cluster-enabled", "yes", "--cluster-port", "" + (i == 0 ? firstBus : RedisServer.freePort()));
            nodes.add(node);
            node.send("CLUSTER ADDSLOTSRANGE " + i * 5462 + " " + Math.min(16_383, i * 5462 + 5461));
            node.send("CLUSTER MEET 127.0.0.1 " + nodes.get(0).port + " " + firstBus);
        }
        await().until(() ->
                nodes.stream().allMatch(node -> node.send("CLUSTER INFO").contains("cluster_state:ok")));
        factory = RedisServer.started(new LettuceConnectionFactory(new RedisClusterConfiguration(
                nodes.stream().map(node -> "127.0.0.1:" + node.port).toList())));
    }

    @AfterAll
    void stopCluster() {
        if (factory != null) {
            factory.destroy();
        }
        nodes.forEach(RedisServer::close);
    }

    @Override
    LettuceConnectionFactory redis() {
        return factory;
    }

    @Test
    void aFrozenNodeHoldsNoCallUpAndBooksNoneTwice() throws IOException {
        sharing = new RedisSettings(prefix, "", 1, 2, 4);
        Instance instance = instance(
                "per-tenant.requests=100",
                "per-tenant.period=month",
                "providers.p.limits.requests=100",
                "providers.p.limits.period=1h");
        CallOptions ann = PLAIN.tenant("ann");
        instance.send(ann).join();
        for (RedisServer node : nodes) {
            node.frozen(true);
            try {
                for (int i = 0; i < 4; i++) {
                    assertThat(instance.send(ann).join()).isEqualTo(200);
                }
            } finally {
                node.frozen(false);
            }
            await().until(() -> !instance.store.degraded());
        }
        instance.send(ann).join();

        await().untilAsserted(() -> assertThat(
                        instance.limiter.api.allowances("ann").join().getFirst().remaining())
                .isEqualTo(86));
        assertThat(instance.limiter.scopes().getFirst().limits())
                .filteredOn(limit -> limit.source() == ScopeView.Source.CONFIGURED)
                .extracting(ScopeView.LimitView::remaining)
                .containsExactly(86.0);
    }
}
