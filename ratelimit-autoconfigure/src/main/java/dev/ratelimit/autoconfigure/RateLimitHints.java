package dev.ratelimit.autoconfigure;

import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.MemberCategory;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.RuntimeHintsRegistrar;

/** What ahead-of-time processing cannot find by itself. */
final class RateLimitHints implements RuntimeHintsRegistrar {

    @Override
    public void registerHints(RuntimeHints hints, @Nullable ClassLoader classLoader) {
        hints.resources().registerPattern("dev/ratelimit/redis/*.lua");
        hints.reflection()
                .registerTypeIfPresent(
                        classLoader,
                        "org.springframework.web.reactive.function.client.ExchangeFunctions$DefaultExchangeFunction",
                        MemberCategory.ACCESS_DECLARED_FIELDS);
    }
}
