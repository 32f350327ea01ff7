package dev.ratelimit.testkit;

/** How a fake provider reports its limits and words its refusals. */
public enum Dialect {
    OPENAI,
    ANTHROPIC,
    /** No limit headers, no hint, and the same words for every refusal. */
    SILENT
}
