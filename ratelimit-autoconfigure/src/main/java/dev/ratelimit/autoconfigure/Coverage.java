package dev.ratelimit.autoconfigure;

import dev.ratelimit.call.Endpoints;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.util.ClassUtils;

/** Says at start-up what is covered and what is not. */
final class Coverage implements SmartInitializingSingleton {

    private static final Logger LOG = LoggerFactory.getLogger("dev.ratelimit");

    /** A look at one library's internals, and what to say if they have changed. */
    record Check(boolean passed, String library, String consequence) {}

    private record Client(String name, String type) {}

    private static final List<Client> AUTOMATIC = List.of(
            new Client("WebClient", "org.springframework.boot.webclient.WebClientCustomizer"),
            new Client("RestClient", "org.springframework.boot.restclient.RestClientCustomizer"),
            new Client("Spring AI OpenAI", "org.springframework.ai.openai.OpenAiChatModel"),
            new Client("Spring AI Anthropic", "org.springframework.ai.anthropic.AnthropicChatModel"),
            new Client("Spring AI Ollama", "org.springframework.ai.ollama.OllamaChatModel"));

    private static final List<Client> MANUAL = List.of(
            new Client(
                    "openai-java (add the RateLimitOkHttpInterceptor bean)",
                    "com.openai.client.okhttp.OpenAIOkHttpClient"),
            new Client(
                    "anthropic-java (add the RateLimitAnthropicInterceptor bean)",
                    "com.anthropic.client.okhttp.AnthropicOkHttpClient"),
            new Client("LangChain4j (use the LangChain4jClients bean)", "dev.langchain4j.model.chat.ChatModel"),
            new Client("Google Gen AI (use RateLimits.call)", "com.google.genai.Client"),
            new Client("Vertex AI (use RateLimits.call)", "com.google.cloud.vertexai.VertexAI"),
            new Client(
                    "Bedrock (use RateLimits.call)",
                    "software.amazon.awssdk.services.bedrockruntime.BedrockRuntimeClient"),
            new Client("Azure OpenAI SDK (use RateLimits.call)", "com.azure.ai.openai.OpenAIClient"));

    private final Endpoints endpoints;
    private final List<Check> checks;
    private final boolean restClient;
    private final @Nullable ClassLoader classLoader;

    Coverage(Endpoints endpoints, boolean restClient, @Nullable ClassLoader classLoader, List<Check> checks) {
        this.checks = checks;

        this.endpoints = endpoints;
        this.restClient = restClient;
        this.classLoader = classLoader;
    }

    @Override
    public void afterSingletonsInstantiated() {
        List<String> providers = new ArrayList<>(endpoints.describe());
        providers.add("the public hosts of all built-in types");
        LOG.info(
                "Rate limiting covers {}, through {}",
                String.join(", ", providers),
                present(AUTOMATIC)
                        .filter(name -> restClient || !name.equals("RestClient"))
                        .collect(Collectors.joining(", ")));
        checks.stream()
                .filter(check -> !check.passed)
                .forEach(check -> LOG.warn("This version of {} is not known: {}", check.library, check.consequence));
        List<String> manual = present(MANUAL).toList();
        if (!manual.isEmpty()) {
            LOG.warn("Present but not covered automatically: {}", String.join(", ", manual));
        }
    }

    private Stream<String> present(List<Client> clients) {
        return clients.stream()
                .filter(client -> ClassUtils.isPresent(client.type, classLoader))
                .map(Client::name);
    }
}
