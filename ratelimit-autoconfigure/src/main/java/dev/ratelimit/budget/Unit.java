package dev.ratelimit.budget;

/** What a limit counts. The order and number of these are part of the format in Redis, so another needs a new version. */
public enum Unit {
    REQUESTS,
    TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS
}
