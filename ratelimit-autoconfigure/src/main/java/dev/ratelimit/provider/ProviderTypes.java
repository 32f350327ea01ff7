package dev.ratelimit.provider;

import static dev.ratelimit.budget.ChargingRule.Output.CAP;
import static dev.ratelimit.budget.ChargingRule.Output.GENERATED;
import static dev.ratelimit.budget.ChargingRule.Output.NONE;
import static dev.ratelimit.budget.ChargingRule.Output.RESERVED;
import static dev.ratelimit.provider.ProviderType.Undated.CLOCK_MINUTE;
import static dev.ratelimit.provider.ProviderType.Undated.CONTINUOUS;
import static dev.ratelimit.provider.ProviderType.named;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.ChargingRule;
import java.util.List;

/** The built-in providers. Header families and error codes that are unambiguous are shared by all of them. */
public final class ProviderTypes {

    private static final double MINUTE = 60;
    private static final double DAY = 86_400;

    public static final ProviderType AUTO = named("auto");

    public static final List<ProviderType> BUILT_IN = List.of(
            named("openai").hosts("api.openai.com", "*.api.openai.com").buckets(CONTINUOUS, MINUTE, DAY),
            named("anthropic")
                    .hosts("api.anthropic.com")
                    .credentialHeader("x-api-key")
                    .charging(GENERATED, true)
                    .buckets(CONTINUOUS, MINUTE),
            named("azure-openai")
                    .hosts(
                            "*.openai.azure.com",
                            "*.services.ai.azure.com",
                            "*.models.ai.azure.com",
                            // These hosts serve speech and vision too.
                            "*.cognitiveservices.azure.com/openai",
                            "*.cognitiveservices.azure.com/models",
                            "*.cognitiveservices.azure.com/anthropic")
                    .credentialHeader("api-key")
                    .charging(CAP, false)
                    .buckets(CONTINUOUS, MINUTE),
            named("gemini")
                    .hosts(
                            "generativelanguage.googleapis.com",
                            "aiplatform.googleapis.com",
                            "*-aiplatform.googleapis.com")
                    .credentialHeader("x-goog-api-key"),
            named("bedrock")
                    .hosts("bedrock-runtime.*.amazonaws.com", "bedrock-runtime-fips.*.amazonaws.com")
                    .charging(RESERVED, true),
            named("groq").hosts("api.groq.com").charging(NONE, true).buckets(CONTINUOUS, MINUTE, DAY),
            named("mistral")
                    .hosts("api.mistral.ai", "codestral.mistral.ai")
                    .charging(GENERATED, false)
                    .buckets(CLOCK_MINUTE, MINUTE)
                    .errorCode("3505", Diagnosis.Kind.CAPACITY),
            named("cerebras").hosts("api.cerebras.ai").charging(RESERVED, false).buckets(CONTINUOUS, MINUTE),
            named("openrouter").hosts("openrouter.ai"),
            named("together")
                    .hosts("api.together.xyz", "api.together.ai")
                    .charging(GENERATED, false)
                    .buckets(CONTINUOUS, 1.0),
            named("xai")
                    .hosts("api.x.ai", "*.api.x.ai")
                    .charging(GENERATED, false)
                    .buckets(CONTINUOUS, MINUTE),
            named("deepseek").hosts("api.deepseek.com").errorCode("429", Diagnosis.Kind.CONCURRENCY),
            named("fireworks")
                    .hosts("api.fireworks.ai")
                    .charging(GENERATED, false)
                    .buckets(CONTINUOUS, MINUTE)
                    .errorCode("412", Diagnosis.Kind.BILLING),
            named("cohere").hosts("api.cohere.com", "api.cohere.ai"),
            named("litellm").charging(GENERATED, false),
            named("ollama").hosts("ollama.com"),
            AUTO);

    /** Bedrock counts an output token of a Claude model five times or more; five is the least of those. */
    private static final double BEDROCK_CLAUDE_OUTPUT = 5;

    private ProviderTypes() {}

    /** The charging rule for one model of a type. */
    public static ChargingRule charging(ProviderType type, String model) {
        ChargingRule rule = type.charging();
        return type.name().equals("bedrock") && model.contains("claude")
                ? new ChargingRule(rule.output(), rule.cachedIsFree(), BEDROCK_CLAUDE_OUTPUT)
                : rule;
    }
}
