package dev.ratelimit.internal.provider;

import static dev.ratelimit.budget.ChargingRule.Output.CAP;
import static dev.ratelimit.budget.ChargingRule.Output.GENERATED;
import static dev.ratelimit.budget.ChargingRule.Output.NONE;
import static dev.ratelimit.budget.ChargingRule.Output.RESERVED;
import static dev.ratelimit.provider.ProviderType.Undated.CLOCK_MINUTE;
import static dev.ratelimit.provider.ProviderType.Undated.CONTINUOUS;
import static dev.ratelimit.provider.ProviderType.named;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.provider.ProviderType;
import java.util.List;

/** The built-in providers. Header families and error codes that are unambiguous are shared by all of them. */
public final class ProviderTypes {

    private static final double MINUTE = 60;
    private static final double DAY = 86_400;

    private static final ChargingRule ANTHROPICS = new ChargingRule(GENERATED, true, 1);

    /** More than llama.cpp and Ollama run at once unless they are told otherwise. */
    public static final int FEW_SLOTS = 8;

    /** What vLLM usually runs at once. */
    private static final int VLLM_SLOTS = 256;

    public static final ProviderType AUTO = named("auto");

    public static final List<ProviderType> BUILT_IN = List.of(
            named("openai")
                    .hosts("api.openai.com", "eu.api.openai.com", "us.api.openai.com", "*.api.openai.com")
                    .buckets(CONTINUOUS, MINUTE, DAY),
            named("anthropic")
                    .hosts("api.anthropic.com", "aws-external-anthropic.*.api.aws", "claude.googleapis.com")
                    .credentialHeader("x-api-key")
                    .charging(GENERATED, true)
                    .buckets(CONTINUOUS, MINUTE),
            named("azure-openai")
                    .hosts(
                            "*.openai.azure.com",
                            "*.services.ai.azure.com",
                            "*.models.ai.azure.com",
                            "*.inference.ai.azure.com",
                            "*.openai.azure.us",
                            "*.openai.azure.cn",
                            "*.services.ai.azure.us",
                            // These hosts serve speech and vision too.
                            "*.cognitiveservices.azure.com/openai",
                            "*.cognitiveservices.azure.com/models",
                            "*.cognitiveservices.azure.com/anthropic",
                            "*.cognitiveservices.azure.us/openai",
                            "*.api.cognitive.microsoft.com/openai",
                            "*.api.cognitive.microsoft.us/openai")
                    .credentialHeader("api-key")
                    .charging(CAP, false)
                    .charging("claude", ANTHROPICS)
                    .buckets(CONTINUOUS, MINUTE),
            named("gemini")
                    .hosts(
                            "generativelanguage.googleapis.com",
                            "aiplatform.googleapis.com",
                            "*-aiplatform.googleapis.com",
                            "aiplatform.*.rep.googleapis.com")
                    .credentialHeader("x-goog-api-key"),
            named("bedrock")
                    .hosts(
                            "bedrock-runtime.*.amazonaws.com",
                            "bedrock-runtime-fips.*.amazonaws.com",
                            "bedrock-mantle.*.api.aws")
                    .charging(RESERVED, true)
                    .charging("claude-[a-z]+-4-8", new ChargingRule(RESERVED, true, 15))
                    .charging("claude-[a-z]+-5|gpt-5[.-]6", new ChargingRule(RESERVED, true, 10))
                    .charging("claude", new ChargingRule(RESERVED, true, 5)),
            named("groq").hosts("api.groq.com").charging(NONE, true).buckets(CONTINUOUS, MINUTE, DAY),
            named("mistral")
                    .hosts("api.mistral.ai", "api.eu.mistral.ai", "codestral.mistral.ai")
                    .charging(GENERATED, false)
                    .buckets(CLOCK_MINUTE, MINUTE)
                    .errorCode("3505", Diagnosis.Kind.CAPACITY),
            named("cerebras").hosts("api.cerebras.ai").charging(RESERVED, false).buckets(CONTINUOUS, MINUTE),
            named("openrouter").hosts("openrouter.ai", "eu.openrouter.ai", "us.openrouter.ai"),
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
            named("alibaba")
                    .hosts("dashscope.aliyuncs.com", "dashscope-*.aliyuncs.com", "*.maas.aliyuncs.com")
                    .charging(GENERATED, false)
                    .errorCode("insufficient_quota", Diagnosis.Kind.TOKEN_RATE)
                    .errorCode("Throttling.AllocationQuota", Diagnosis.Kind.TOKEN_RATE)
                    .errorCode("Throttling.RateQuota", Diagnosis.Kind.REQUEST_RATE)
                    .errorCode("limit_requests", Diagnosis.Kind.REQUEST_RATE)
                    .errorCode("Throttling.BurstRate", Diagnosis.Kind.REQUEST_RATE)
                    .errorCode("limit_burst_rate", Diagnosis.Kind.REQUEST_RATE)
                    .errorCode("Arrearage", Diagnosis.Kind.BILLING)
                    .errorCode("PrepaidBillOverdue", Diagnosis.Kind.BILLING)
                    .errorCode("PostpaidBillOverdue", Diagnosis.Kind.BILLING)
                    .errorCode("BudgetLimitExceeded", Diagnosis.Kind.BILLING)
                    .errorCode("AllocationQuota.FreeTierOnly", Diagnosis.Kind.BILLING),
            named("litellm").charging(GENERATED, true),
            // Its 503 is a full queue, which the calls that are running explain.
            named("vllm")
                    .charging(GENERATED, false)
                    .errorCode("503", Diagnosis.Kind.CONCURRENCY)
                    .selfHosted(VLLM_SLOTS),
            named("llama-cpp").charging(GENERATED, true).selfHosted(FEW_SLOTS),
            named("ollama").hosts("ollama.com").selfHosted(FEW_SLOTS),
            AUTO);

    private ProviderTypes() {}

    public static ProviderType builtIn(String name) {
        return BUILT_IN.stream()
                .filter(type -> type.name().equals(name))
                .findFirst()
                .orElseThrow();
    }
}
