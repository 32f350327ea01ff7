package dev.ratelimit.internal.budget;

/** Tokens as the provider reported them; {@code input} excludes {@code cached}. {@code seconds} is how long it says that it worked, or 0. */
public record Usage(long input, long cached, long output, double seconds) {}
