package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.budget.PauseRule;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.aot.hint.MemberCategory;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.aot.hint.RuntimeHintsRegistrar;
import org.springframework.boot.context.properties.bind.BindableRuntimeHintsRegistrar;
import org.springframework.util.ClassUtils;

/** What ahead-of-time processing cannot find by itself. */
final class RateLimitHints implements RuntimeHintsRegistrar {

    /** Interfaces that we put a proxy in front of. */
    static final List<String> PROXIED = List.of(
            "org.springframework.web.client.RestClient",
            "org.springframework.web.client.RestClient$Builder",
            "java.net.http.HttpClient$Builder",
            "com.openai.client.OpenAIClientAsync",
            "com.openai.services.async.ChatServiceAsync",
            "com.openai.services.async.chat.ChatCompletionServiceAsync",
            "com.anthropic.client.AnthropicClientAsync",
            "com.anthropic.services.async.MessageServiceAsync",
            "com.anthropic.services.async.MessageServiceAsync$WithRawResponse",
            "software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient",
            "software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeAsyncClient",
            "software.amazon.awssdk.services.bedrockruntime.model.ConverseStreamResponseHandler",
            "software.amazon.awssdk.services.bedrockruntime.model.InvokeModelWithResponseStreamResponseHandler");

    /** Classes whose private fields we read or set. */
    static final List<String> READ = List.of(
            "org.springframework.web.client.DefaultRestClientBuilder",
            "org.springframework.web.client.DefaultRestClient",
            "org.springframework.web.reactive.function.client.ExchangeFunctions$DefaultExchangeFunction",
            "org.springframework.web.reactive.function.client.DefaultClientResponse",
            "org.springframework.http.client.AbstractClientHttpRequestFactoryWrapper",
            "org.springframework.http.client.InterceptingClientHttpRequest$EndOfChainRequestExecution",
            "org.springframework.http.client.ReactorClientHttpRequestFactory",
            "org.springframework.http.client.ReactorClientHttpResponse",
            "org.springframework.http.client.HttpComponentsClientHttpRequestFactory",
            "org.springframework.http.client.JettyClientHttpRequestFactory",
            "org.springframework.http.client.JettyClientHttpResponse",
            "org.springframework.http.client.JdkClientHttpResponse",
            "org.springframework.http.client.SimpleClientHttpResponse",
            "org.springframework.http.client.reactive.ReactorClientHttpConnector",
            "org.springframework.http.client.reactive.ReactorClientHttpResponse",
            "org.springframework.http.client.reactive.HttpComponentsClientHttpConnector",
            "org.springframework.http.client.reactive.JettyClientHttpConnector",
            "org.apache.hc.client5.http.impl.classic.InternalHttpClient",
            "org.apache.hc.client5.http.impl.async.InternalHttpAsyncClient",
            "org.springframework.http.client.reactive.JettyClientHttpRequest",
            "org.eclipse.jetty.client.transport.HttpConversation",
            "org.eclipse.jetty.client.transport.HttpExchange",
            "org.eclipse.jetty.client.HttpClient",
            "org.eclipse.jetty.client.transport.HttpResponse",
            "org.eclipse.jetty.client.transport.HttpRequest",
            "org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor",
            "org.springframework.scheduling.concurrent.ExecutorConfigurationSupport",
            "org.springframework.core.task.SimpleAsyncTaskExecutor",
            "org.springframework.http.client.JdkClientHttpRequest",
            "org.springframework.http.client.JettyClientHttpRequest",
            "org.springframework.http.client.HttpComponentsClientHttpRequest",
            "org.springframework.http.client.ReactorClientHttpRequest",
            "org.springframework.http.client.BufferingClientHttpRequestWrapper",
            "org.springframework.http.client.InterceptingClientHttpRequest",
            "org.springframework.http.client.reactive.ReactorClientHttpRequest",
            "org.springframework.http.client.reactive.HttpComponentsClientHttpRequest",
            "org.springframework.http.client.reactive.ClientHttpRequestDecorator",
            "org.springframework.http.client.reactive.JdkClientHttpConnector",
            "com.anthropic.client.okhttp.OkHttpClient",
            "com.anthropic.core.http.LoggingHttpClient",
            "com.anthropic.core.http.CompletionExecutorHttpClient",
            "com.anthropic.core.opentelemetry.TracingHttpClient",
            "okhttp3.Dispatcher",
            "okhttp3.internal.http.RealInterceptorChain",
            "com.google.genai.Client",
            "com.google.genai.ApiClient",
            "software.amazon.awssdk.services.bedrockruntime.DefaultBedrockRuntimeClient",
            "software.amazon.awssdk.services.bedrockruntime.DefaultBedrockRuntimeAsyncClient",
            "org.springframework.ai.openai.OpenAiChatModel",
            "org.springframework.ai.anthropic.AnthropicChatModel",
            "org.springframework.ai.google.genai.GoogleGenAiChatModel");

    /** Classes that we look up, construct or call by name. */
    static final List<String> INVOKED = List.of(
            "okhttp3.internal.connection.RealCall$AsyncCall",
            "com.anthropic.core.http.HttpRequest",
            "com.google.genai.RetryInterceptor",
            "dev.langchain4j.internal.RetryUtils",
            "org.springframework.transaction.reactive.TransactionContext",
            "software.amazon.awssdk.services.bedrockruntime.DefaultBedrockRuntimeClient",
            "software.amazon.awssdk.services.bedrockruntime.DefaultBedrockRuntimeAsyncClient",
            "org.springframework.web.reactive.function.client.WebClientResponseException",
            "org.springframework.web.client.RestClientResponseException",
            "org.springframework.http.HttpHeaders",
            "com.openai.errors.OpenAIServiceException",
            "com.openai.core.http.Headers",
            "com.anthropic.errors.AnthropicServiceException",
            "com.anthropic.core.http.Headers",
            "com.google.genai.errors.ApiException");

    @Override
    public void registerHints(RuntimeHints hints, @Nullable ClassLoader classLoader) {
        BindableRuntimeHintsRegistrar.forTypes(RateLimitProperties.class).registerHints(hints);
        hints.resources().registerPattern("dev/ratelimit/internal/redis/*.lua");
        hints.reflection()
                .registerType(
                        PauseRule.class,
                        MemberCategory.INVOKE_PUBLIC_METHODS,
                        MemberCategory.INVOKE_DECLARED_CONSTRUCTORS);
        hints.resources()
                .registerPattern("dev/ratelimit/internal/observation/p*")
                .registerPattern("META-INF/resources/webjars/uplot/*/dist/uPlot*.min.*")
                .registerPattern("META-INF/ratelimit/*");
        present(PROXIED, classLoader).forEach(hints.proxies()::registerJdkProxy);
        present(PROXIED, classLoader)
                .forEach(type -> hints.reflection().registerType(type, MemberCategory.INVOKE_PUBLIC_METHODS));
        present(READ, classLoader)
                .forEach(type -> hints.reflection().registerType(type, MemberCategory.ACCESS_DECLARED_FIELDS));
        present(INVOKED, classLoader)
                .forEach(type -> hints.reflection()
                        .registerType(
                                type,
                                MemberCategory.INVOKE_PUBLIC_METHODS,
                                MemberCategory.INVOKE_DECLARED_CONSTRUCTORS));
    }

    private static Stream<Class<?>> present(List<String> names, @Nullable ClassLoader classLoader) {
        return names.stream()
                .filter(name -> ClassUtils.isPresent(name, classLoader))
                .map(name -> ClassUtils.resolveClassName(name, classLoader));
    }
}
