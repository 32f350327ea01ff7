package dev.ratelimit.internal.budget;

/** What was left of a limit at one moment. It is negative if the limit was overdrawn. */
public record Level(double amount, Moment at) {}
