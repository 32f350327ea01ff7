package dev.ratelimit.autoconfigure;

import dev.ratelimit.anthropic.RateLimitAnthropicInterceptor;
import dev.ratelimit.bedrock.BedrockClients;
import dev.ratelimit.google.GoogleGenAiClients;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.langchain4j.NoRepeatErrorHandler;
import dev.ratelimit.internal.restclient.ApacheRetries;
import dev.ratelimit.internal.restclient.OtherHosts;
import dev.ratelimit.internal.spring.SdkClientHooks;
import dev.ratelimit.internal.springai.CallerAdvisor;
import dev.ratelimit.internal.springai.RetryHooks;
import dev.ratelimit.internal.springai.StreamHooks;
import dev.ratelimit.langchain4j.LangChain4jClients;
import dev.ratelimit.okhttp.RateLimitOkHttpInterceptor;
import dev.ratelimit.restclient.RateLimitInterceptor;
import dev.ratelimit.webclient.RateLimitFilter;
import java.util.List;
import org.springframework.ai.anthropic.http.okhttp.AnthropicHttpClientBuilderCustomizer;
import org.springframework.ai.openai.http.okhttp.OpenAiHttpClientBuilderCustomizer;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBooleanProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.http.client.HttpComponentsClientHttpRequestFactoryBuilder;
import org.springframework.boot.http.client.autoconfigure.ClientHttpRequestFactoryBuilderCustomizer;
import org.springframework.boot.http.client.autoconfigure.reactive.ClientHttpConnectorBuilderCustomizer;
import org.springframework.boot.http.client.reactive.HttpComponentsClientHttpConnectorBuilder;
import org.springframework.boot.restclient.RestClientCustomizer;
import org.springframework.boot.webclient.WebClientCustomizer;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.web.client.support.RestClientHttpServiceGroupConfigurer;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeAsyncClient;
import software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient;

/** Puts the limiter into each HTTP client and model library that is present. */
@AutoConfiguration(after = RateLimitAutoConfiguration.class)
@ConditionalOnBean(Engine.class)
public final class RateLimitClientsAutoConfiguration {

    // The filter and the interceptor go first, so that short-lived credentials are attached after the wait.

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(WebClientCustomizer.class)
    static final class WebClientConfiguration {
        @Bean
        @ConditionalOnMissingBean
        RateLimitFilter rateLimitFilter(Engine engine) {
            return new RateLimitFilter(engine);
        }

        @Bean
        Coverage.Check rateLimitWebClientCheck() {
            return new Coverage.Check(
                    RateLimitFilter.findsCodecs(),
                    "WebClient",
                    "bodies are encoded again for each attempt, and calls do not fall back");
        }

        @Bean
        @ConditionalOnMissingBean(name = "rateLimitWebClientCustomizer")
        WebClientCustomizer rateLimitWebClientCustomizer(RateLimitFilter filter) {
            return builder -> builder.filters(filters -> filters.add(0, filter));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(RestClientCustomizer.class)
    static final class RestClientConfiguration {
        @Bean
        @ConditionalOnMissingBean
        RateLimitInterceptor rateLimitInterceptor(Engine engine) {
            return new RateLimitInterceptor(engine);
        }

        @Bean
        @ConditionalOnMissingBean(name = "rateLimitRestClientCustomizer")
        @ConditionalOnBooleanProperty(name = "ratelimit.rest-client", matchIfMissing = true)
        RestClientCustomizer rateLimitRestClientCustomizer(RateLimitInterceptor interceptor) {
            return builder -> builder.requestInterceptors(interceptors -> interceptors.add(0, interceptor));
        }

        @Bean
        @ConditionalOnMissingBean
        @ConditionalOnBooleanProperty(name = "ratelimit.rest-client", matchIfMissing = true)
        static OtherHosts rateLimitOtherHosts() {
            return new OtherHosts();
        }

        @Bean
        Coverage.Check rateLimitRestClientCheck(RateLimitInterceptor interceptor) {
            return new Coverage.Check(
                    OtherHosts.isSupported(interceptor),
                    "RestClient",
                    "request bodies are buffered for every host; set ratelimit.rest-client=false to stream uploads");
        }

        @Bean
        @ConditionalOnBooleanProperty(name = "ratelimit.rest-client", matchIfMissing = true)
        RestClientHttpServiceGroupConfigurer rateLimitHttpServiceGroups() {
            // Its order is the last by default, so every interceptor of the application's is in place.
            return groups -> groups.forEachClient((group, builder) -> OtherHosts.reroute(builder));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(
            name = {
                "org.apache.hc.client5.http.impl.classic.HttpClients",
                "org.springframework.boot.http.client.autoconfigure.ClientHttpRequestFactoryBuilderCustomizer"
            })
    static final class ApacheConfiguration {
        @Bean
        @ConditionalOnMissingBean(name = "rateLimitApacheCustomizer")
        @ConditionalOnBooleanProperty(name = "ratelimit.rest-client", matchIfMissing = true)
        @Order(Ordered.HIGHEST_PRECEDENCE)
        ClientHttpRequestFactoryBuilderCustomizer<HttpComponentsClientHttpRequestFactoryBuilder>
                rateLimitApacheCustomizer(Engine engine) {
            return builder ->
                    builder.withHttpClientCustomizer(client -> client.setRetryStrategy(new ApacheRetries(engine)));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(
            name = {
                "org.apache.hc.client5.http.impl.async.HttpAsyncClients",
                "org.apache.hc.core5.reactive.ReactiveResponseConsumer",
                "org.springframework.boot.webclient.WebClientCustomizer"
            })
    static final class ApacheAsyncConfiguration {
        @Bean
        @ConditionalOnMissingBean(name = "rateLimitApacheAsyncCustomizer")
        @Order(Ordered.HIGHEST_PRECEDENCE)
        ClientHttpConnectorBuilderCustomizer<HttpComponentsClientHttpConnectorBuilder> rateLimitApacheAsyncCustomizer(
                Engine engine) {
            return builder ->
                    builder.withHttpClientCustomizer(client -> client.setRetryStrategy(new ApacheRetries(engine)));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "okhttp3.Interceptor")
    static final class OkHttpConfiguration {
        @Bean
        @ConditionalOnMissingBean
        RateLimitOkHttpInterceptor rateLimitOkHttpInterceptor(Engine engine) {
            return new RateLimitOkHttpInterceptor(engine);
        }

        @Bean
        Coverage.Check rateLimitOkHttpCheck() {
            return new Coverage.Check(
                    RateLimitOkHttpInterceptor.isSupported(), "OkHttp", "its calls pass through unpaced");
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "com.anthropic.core.http.Interceptor")
    static final class AnthropicConfiguration {
        @Bean
        @ConditionalOnMissingBean
        RateLimitAnthropicInterceptor rateLimitAnthropicInterceptor(Engine engine) {
            return new RateLimitAnthropicInterceptor(engine);
        }

        @Bean
        Coverage.Check rateLimitAnthropicCheck() {
            return new Coverage.Check(
                    RateLimitAnthropicInterceptor.isSupported(), "anthropic-java", "its calls pass through unpaced");
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(
            name = {
                "dev.langchain4j.http.client.jdk.JdkHttpClient",
                "org.springframework.boot.webclient.WebClientCustomizer"
            })
    static final class LangChain4jConfiguration {
        @Bean
        @ConditionalOnMissingBean
        LangChain4jClients rateLimitLangChain4jClients(RateLimitFilter filter) {
            return new LangChain4jClients(filter);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.ai.model.Model")
    @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
    static final class SpringAiStreamsConfiguration {
        @Bean
        @ConditionalOnMissingBean
        static StreamHooks rateLimitStreamHooks(BeanFactory beans) {
            return new StreamHooks(beans);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(
            name = {"org.springframework.ai.openai.http.okhttp.OpenAiHttpClientBuilderCustomizer", "okhttp3.Interceptor"
            })
    static final class SpringAiOpenAiConfiguration {
        @Bean
        @ConditionalOnMissingBean(name = "rateLimitOpenAiCustomizer")
        OpenAiHttpClientBuilderCustomizer rateLimitOpenAiCustomizer(RateLimitOkHttpInterceptor interceptor) {
            return builder -> builder.interceptor(interceptor);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(
            name = {
                "org.springframework.ai.anthropic.http.okhttp.AnthropicHttpClientBuilderCustomizer",
                "okhttp3.Interceptor"
            })
    static final class SpringAiAnthropicConfiguration {
        @Bean
        @ConditionalOnMissingBean(name = "rateLimitAnthropicCustomizer")
        AnthropicHttpClientBuilderCustomizer rateLimitAnthropicCustomizer(RateLimitOkHttpInterceptor interceptor) {
            return builder -> builder.interceptor(interceptor);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.ai.retry.RetryUtils")
    @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
    static final class SpringAiRetryConfiguration {
        @Bean
        @ConditionalOnMissingBean
        static RetryHooks rateLimitRetryHooks() {
            return new RetryHooks();
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.boot.restclient.RestTemplateCustomizer")
    @ConditionalOnBooleanProperty(name = "ratelimit.rest-client", matchIfMissing = true)
    @SuppressWarnings("removal")
    static final class RestTemplateConfiguration {

        @Bean
        @ConditionalOnMissingBean(name = "rateLimitRestTemplateCustomizer")
        org.springframework.boot.restclient.RestTemplateCustomizer rateLimitRestTemplateCustomizer(
                RateLimitInterceptor interceptor) {
            return template -> OtherHosts.cover(template, interceptor);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(
            name = {
                "dev.langchain4j.exception.NonRetriableException",
                "org.springframework.boot.restclient.RestClientCustomizer"
            })
    static final class LangChain4jStarterConfiguration {

        @Bean
        Coverage.Check rateLimitLangChain4jCheck() {
            return new Coverage.Check(
                    NoRepeatErrorHandler.findsRetryLoop(),
                    "LangChain4j",
                    "it repeats calls that have spent their attempts");
        }

        @Bean
        @ConditionalOnMissingBean(name = "rateLimitLangChain4jCustomizer")
        @SuppressWarnings("removal")
        RestClientCustomizer rateLimitLangChain4jCustomizer() {
            return builder -> builder.defaultStatusHandler(new NoRepeatErrorHandler());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.ai.chat.client.ChatClientBuilderCustomizer")
    @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
    static final class ChatClientConfiguration {

        @Bean
        @ConditionalOnMissingBean(name = "rateLimitChatClientCustomizer")
        org.springframework.ai.chat.client.ChatClientBuilderCustomizer rateLimitChatClientCustomizer(Engine engine) {
            return builder -> builder.defaultAdvisors(new CallerAdvisor(engine.resolvers()));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "com.google.genai.Client")
    static final class GoogleConfiguration {

        @Bean
        @ConditionalOnMissingBean
        GoogleGenAiClients rateLimitGoogleGenAiClients(Engine engine) {
            return new GoogleGenAiClients(engine);
        }

        @Bean
        @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
        static SdkClientHooks rateLimitGoogleHooks(BeanFactory beans) {
            return new SdkClientHooks(
                    List.of(com.google.genai.Client.class),
                    client -> beans.getBean(GoogleGenAiClients.class).cover((com.google.genai.Client) client));
        }

        @Bean
        Coverage.Check rateLimitGoogleCheck() {
            return new Coverage.Check(
                    GoogleGenAiClients.isSupported(), "Google Gen AI", "its calls pass through unpaced");
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient")
    static final class BedrockConfiguration {

        @Bean
        @ConditionalOnMissingBean
        BedrockClients rateLimitBedrockClients(Engine engine) {
            return new BedrockClients(engine);
        }

        @Bean
        @ConditionalOnBooleanProperty(name = "ratelimit.enabled", matchIfMissing = true)
        static SdkClientHooks rateLimitBedrockHooks(BeanFactory beans) {
            return new SdkClientHooks(
                    List.of(BedrockRuntimeClient.class, BedrockRuntimeAsyncClient.class),
                    client -> client instanceof BedrockRuntimeClient blocking
                            ? beans.getBean(BedrockClients.class).cover(blocking)
                            : beans.getBean(BedrockClients.class).cover((BedrockRuntimeAsyncClient) client));
        }
    }
}
