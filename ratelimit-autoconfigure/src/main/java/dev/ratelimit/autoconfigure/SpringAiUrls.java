package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.call.ProgrammaticCalls;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/** Covers the base URLs that Spring AI and the official SDKs were given. */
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
            new Model("mistralai", "mistral", "mistralai.MistralAiChatModel", null),
            new Model("deepseek", "deepseek", "deepseek.DeepSeekChatModel", null),
            new Model("ollama", "ollama", "ollama.OllamaChatModel", "http://localhost:11434"));

    /** Variables that the official SDKs read, and the type of what they point to. */
    private static final Map<String, String> VARIABLES = new TreeMap<>(Map.of(
            "OPENAI_BASE_URL", "auto", "AZURE_OPENAI_BASE_URL", "azure-openai", "ANTHROPIC_BASE_URL", "anthropic"));

    private static final List<String> PARTS = List.of(
            "", "chat.", "embedding.", "image.", "audio.speech.", "audio.transcription.", "moderation.", "ocr.");

    private SpringAiUrls() {}

    static void addTo(Providers providers, Environment environment, @Nullable ClassLoader classLoader) {
        for (Model model : MODELS) {
            boolean present = ClassUtils.isPresent("org.springframework.ai." + model.model, classLoader);
            for (String part : PARTS) {
                String url = environment.getProperty("spring.ai." + model.name + "." + part + "base-url");
                providers.addUnlessCovered(
                        ProgrammaticCalls.SPRING_AI
                                + model.name
                                + ("." + part).replace('.', '-').replaceFirst("-$", ""),
                        model.type,
                        url == null && part.isEmpty() && present ? model.defaultUrl : url);
            }
        }
        VARIABLES.forEach((variable, type) -> providers.addUnlessCovered(
                variable.toLowerCase(Locale.ROOT).replace('_', '-'), type, environment.getProperty(variable)));
    }
}
