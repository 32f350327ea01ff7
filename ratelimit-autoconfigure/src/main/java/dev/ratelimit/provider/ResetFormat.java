package dev.ratelimit.provider;

/** How a reset header is written. */
public enum ResetFormat {
    /** A duration such as {@code 1m30s}, a date, or a number told apart by its size. */
    AUTO,
    SECONDS,
    MILLISECONDS,
    EPOCH_SECONDS,
    EPOCH_MILLISECONDS
}
