package dev.ratelimit.internal.redis;

import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;

class MemoryStoreTest extends StoreContract {

    @Override
    LettuceConnectionFactory redis() {
        return null;
    }
}
