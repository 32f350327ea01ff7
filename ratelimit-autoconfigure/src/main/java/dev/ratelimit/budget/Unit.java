package dev.ratelimit.budget;

/** What a limit counts. */
public enum Unit {
    REQUESTS,
    TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS
}
