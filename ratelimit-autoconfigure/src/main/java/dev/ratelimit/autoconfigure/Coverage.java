package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.Mode;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.util.ClassUtils;

/** Says at start-up what is covered and what is not. */
final class Coverage implements SmartInitializingSingleton {

    private static final Logger LOG = LoggerFactory.getLogger("dev.ratelimit");

    /** A look at one library's internals, and what to say if they have changed. */
    record Check(boolean passed, String library, String consequence) {}

    /** It counts if its type is present, and the bean that it needs, if any. */
    private record Client(
            String name, String type, @Nullable String bean) {}

    private static final String REST = "rateLimitRestClientCustomizer";
    private static final String SPRING_AI = "org.springframework.ai.";
    private static final String LANGCHAIN4J_STARTER = "dev.langchain4j.http.client.spring.restclient.SpringRestClient";

    private static final List<Client> AUTOMATIC = List.of(
            new Client(
                    "WebClient",
                    "org.springframework.boot.webclient.WebClientCustomizer",
                    "rateLimitWebClientCustomizer"),
            new Client("RestClient", "org.springframework.boot.restclient.RestClientCustomizer", REST),
            new Client(
                    "RestTemplate",
                    "org.springframework.boot.restclient.RestTemplateBuilder",
                    "rateLimitRestTemplateCustomizer"),
            new Client("Spring AI OpenAI", SPRING_AI + "openai.OpenAiChatModel", "rateLimitOpenAiCustomizer"),
            new Client(
                    "Spring AI Anthropic", SPRING_AI + "anthropic.AnthropicChatModel", "rateLimitAnthropicCustomizer"),
            new Client("Spring AI Ollama", SPRING_AI + "ollama.OllamaChatModel", REST),
            new Client("Spring AI Mistral", SPRING_AI + "mistralai.MistralAiChatModel", REST),
            new Client("Spring AI DeepSeek", SPRING_AI + "deepseek.DeepSeekChatModel", REST),
            new Client("Google Gen AI clients in beans", "com.google.genai.Client", "rateLimitGoogleHooks"),
            new Client(
                    "Bedrock clients in beans",
                    "software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient",
                    "rateLimitBedrockHooks"),
            new Client("LangChain4j's Boot starters for OpenAI, Ollama and Mistral", LANGCHAIN4J_STARTER, REST));

    private static final List<Client> MANUAL = List.of(
            new Client(
                    "openai-java (add the RateLimitOkHttpInterceptor bean)",
                    "com.openai.client.okhttp.OpenAIOkHttpClient",
                    "rateLimitOkHttpInterceptor"),
            new Client(
                    "anthropic-java (add the RateLimitAnthropicInterceptor bean)",
                    "com.anthropic.client.okhttp.AnthropicOkHttpClient",
                    "rateLimitAnthropicInterceptor"),
            new Client(
                    "LangChain4j models that you build, or that its other starters do (use the LangChain4jClients bean)",
                    "dev.langchain4j.model.chat.ChatModel",
                    null),
            new Client("OpenFeign (use RateLimits.call, and send it no X-RateLimit-Call headers)", "feign.Feign", null),
            new Client("Vertex AI's gRPC client (use RateLimits.call)", "com.google.cloud.vertexai.VertexAI", null),
            new Client(
                    "Spring AI's Vertex embeddings (use RateLimits.call)",
                    SPRING_AI + "vertexai.embedding.text.VertexAiTextEmbeddingModel",
                    null),
            new Client("Azure OpenAI SDK (use RateLimits.call)", "com.azure.ai.openai.OpenAIClient", null));

    private final Engine engine;
    private final ListableBeanFactory beans;
    private final @Nullable ClassLoader classLoader;
    private final List<Check> checks;

    Coverage(Engine engine, ListableBeanFactory beans, @Nullable ClassLoader classLoader, List<Check> checks) {
        this.engine = engine;
        this.beans = beans;
        this.classLoader = classLoader;
        this.checks = checks;
    }

    @Override
    public void afterSingletonsInstantiated() {
        List<String> providers = new ArrayList<>(engine.endpoints().describe());
        providers.add("the public hosts of all built-in types");
        List<Check> failed = checks.stream().filter(check -> !check.passed).toList();
        LOG.info(
                "Rate limiting covers {}, through {}",
                String.join(", ", providers),
                present(AUTOMATIC)
                        .filter(name -> failed.stream()
                                .noneMatch(check ->
                                        name.startsWith(check.library) && check.consequence.endsWith("unpaced")))
                        .collect(Collectors.joining(", ")));
        failed.forEach(check -> LOG.warn("This version of {} is not known: {}", check.library, check.consequence));
        List<String> manual = present(MANUAL).toList();
        if (!manual.isEmpty()) {
            LOG.warn("Present but not covered automatically: {}", String.join(", ", manual));
        }
        Set<String> all = engine.endpoints().names();
        List<String> observed = all.stream()
                .filter(name -> engine.settings().modes().of(name) == Mode.OBSERVE)
                .toList();
        if (!observed.isEmpty()) {
            LOG.info(
                    "Calls are only observed, and neither paced nor retried, for {}",
                    observed.size() == all.size() ? "all providers" : observed);
        }
    }

    private Stream<String> present(List<Client> clients) {
        return clients.stream()
                .filter(client -> ClassUtils.isPresent(client.type, classLoader)
                        && (client.bean == null || beans.containsBean(client.bean)))
                .map(Client::name);
    }
}
