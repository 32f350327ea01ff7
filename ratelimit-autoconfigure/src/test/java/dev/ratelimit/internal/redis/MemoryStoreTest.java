package dev.ratelimit.internal.redis;

import org.springframework.data.redis.connection.ReactiveRedisConnectionFactory;

class MemoryStoreTest extends StoreContract {

    @Override
    ReactiveRedisConnectionFactory redis() {
        return null;
    }
}
