package dev.ratelimit.autoconfigure;

import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.MemberCategory;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.RuntimeHintsRegistrar;
import org.springframework.aot.hint.TypeReference;
import org.springframework.boot.context.properties.bind.BindableRuntimeHintsRegistrar;

/** What ahead-of-time processing cannot find by itself. */
final class RateLimitHints implements RuntimeHintsRegistrar {

    private static final String REST_CLIENT = "org.springframework.web.client.RestClient";

    @Override
    public void registerHints(RuntimeHints hints, @Nullable ClassLoader classLoader) {
        BindableRuntimeHintsRegistrar.forTypes(RateLimitProperties.class).registerHints(hints);
        hints.resources().registerPattern("dev/ratelimit/redis/*.lua");
        hints.resources()
                .registerPattern("dev/ratelimit/observation/p*")
                .registerPattern("META-INF/resources/webjars/uplot/*/dist/uPlot*.min.*")
                .registerPattern("META-INF/ratelimit/*");
        hints.proxies()
                .registerJdkProxy(TypeReference.of(REST_CLIENT))
                .registerJdkProxy(TypeReference.of(REST_CLIENT + "$Builder"));
        hints.reflection()
                .registerTypeIfPresent(
                        classLoader,
                        "org.springframework.web.client.DefaultRestClientBuilder",
                        MemberCategory.ACCESS_DECLARED_FIELDS)
                .registerTypeIfPresent(
                        classLoader,
                        "org.springframework.web.client.DefaultRestClient",
                        MemberCategory.ACCESS_DECLARED_FIELDS)
                .registerTypeIfPresent(
                        classLoader,
                        "org.springframework.web.reactive.function.client.ExchangeFunctions$DefaultExchangeFunction",
                        MemberCategory.ACCESS_DECLARED_FIELDS);
    }
}
