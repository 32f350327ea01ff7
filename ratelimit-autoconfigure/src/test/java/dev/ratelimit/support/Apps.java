package dev.ratelimit.support;

import dev.ratelimit.autoconfigure.RateLimitAutoConfiguration;
import dev.ratelimit.testkit.FakeProvider;
import java.util.List;
import org.springframework.boot.Banner;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.env.Environment;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeAsyncClient;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient;

/** Starts real applications with every auto-configuration on the class path. */
public final class Apps {

    @Configuration(proxyBeanMethods = false)
    @EnableAutoConfiguration
    static class App {

        /** Spring AI has no property for this base URL. */
        @Bean
        com.google.genai.Client google(Environment environment) {
            return CloudClients.google(environment.getProperty("spring.ai.ollama.base-url"));
        }

        @Bean
        @Lazy
        BedrockRuntimeClient bedrock(Environment environment) {
            return CloudClients.bedrock(environment.getProperty("spring.ai.ollama.base-url"));
        }

        @Bean
        @Lazy
        BedrockRuntimeAsyncClient bedrockAsync(Environment environment) {
            return CloudClients.bedrockAsync(environment.getProperty("spring.ai.ollama.base-url"));
        }
    }

    private Apps() {}

    /** Every client points at the provider, and backoff is short. */
    public static ConfigurableApplicationContext start(FakeProvider provider, List<Class<?>> sources, String... more) {
        return start(provider.baseUrl(), sources, more);
    }

    /** The same application without the starter. */
    public static ConfigurableApplicationContext bare(String url) {
        return start(url, List.of(), "spring.autoconfigure.exclude=" + RateLimitAutoConfiguration.class.getName());
    }

    public static ConfigurableApplicationContext start(String url, List<Class<?>> sources, String... more) {
        return new SpringApplicationBuilder(App.class)
                .sources(sources.toArray(Class<?>[]::new))
                .bannerMode(Banner.Mode.OFF)
                .properties(
                        "spring.ai.openai.base-url=" + url + "/v1",
                        "spring.ai.openai.api-key=key-a",
                        "spring.ai.anthropic.base-url=" + url,
                        "spring.ai.anthropic.api-key=key-a",
                        "spring.ai.ollama.base-url=" + url,
                        "spring.ai.chat.client.enabled=false",
                        "spring.main.web-application-type=none",
                        "spring.ai.retry.backoff.initial-interval=10ms",
                        "spring.ai.retry.backoff.multiplier=1",
                        "management.health.redis.enabled=false",
                        "ratelimit.providers.fake.base-url=" + url,
                        "ratelimit.retry.initial-backoff=10ms",
                        "ratelimit.retry.rate-window=0")
                .properties(more)
                .run();
    }
}
