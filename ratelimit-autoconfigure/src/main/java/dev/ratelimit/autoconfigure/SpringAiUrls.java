package dev.ratelimit.autoconfigure;

import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/** Covers the base URLs that Spring AI was given. */
final class SpringAiUrls {

    private record Model(
            String name,
            String type,
            String model,
            @Nullable String defaultUrl) {}

    /** What stands behind a base URL of Spring AI's OpenAI model is seldom OpenAI. */
    private static final List<Model> MODELS = List.of(
            new Model("openai", "auto", "openai.OpenAiChatModel", null),
            new Model("anthropic", "anthropic", "anthropic.AnthropicChatModel", null),
            new Model("ollama", "ollama", "ollama.OllamaChatModel", "http://localhost:11434"));

    private SpringAiUrls() {}

    static void addTo(Providers providers, Environment environment, @Nullable ClassLoader classLoader) {
        for (Model model : MODELS) {
            if (!ClassUtils.isPresent("org.springframework.ai." + model.model, classLoader)) {
                continue;
            }
            for (String part : List.of("", "chat.", "embedding.")) {
                String url = environment.getProperty("spring.ai." + model.name + "." + part + "base-url");
                providers.addUnlessCovered(
                        "spring-ai-" + model.name + (part.isEmpty() ? "" : "-" + part.replace(".", "")),
                        model.type,
                        url == null && part.isEmpty() ? model.defaultUrl : url);
            }
        }
    }
}
