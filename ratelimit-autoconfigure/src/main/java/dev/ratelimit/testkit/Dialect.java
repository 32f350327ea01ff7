package dev.ratelimit.testkit;

/** How a provider reports its limits and words a refusal. */
public enum Dialect {
    OPENAI,
    ANTHROPIC,
    /** What is left of the clock minute, with no reset time, no hint and no reason. */
    MISTRAL,
    /** No headers. A refusal names the quota and the wait. */
    GEMINI,
    /** No headers and no hint. A refusal says whether it is for requests or tokens. */
    BEDROCK,
    /** No headers, no hint, and the same words for every cause. */
    SILENT
}
