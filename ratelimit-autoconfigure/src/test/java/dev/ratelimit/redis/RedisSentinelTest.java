package dev.ratelimit.redis;

import dev.ratelimit.support.RedisServer;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.springframework.data.redis.connection.ReactiveRedisConnectionFactory;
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
    ReactiveRedisConnectionFactory redis() {
        return factory;
    }
}
