package dev.ratelimit.internal.budget;

/** Tokens as the provider reported them; {@code input} excludes {@code cached}. */
public record Usage(long input, long cached, long output) {}
