package dev.ratelimit.internal.redis;

import static org.awaitility.Awaitility.await;

import dev.ratelimit.support.RedisServer;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.springframework.data.redis.connection.ReactiveRedisConnectionFactory;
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
    ReactiveRedisConnectionFactory redis() {
        return factory;
    }
}
