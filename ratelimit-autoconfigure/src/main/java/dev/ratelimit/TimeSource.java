package dev.ratelimit;

/** Where a time comes from. Only a provider's time is fit to show as a countdown. */
public enum TimeSource {
    PROVIDER,
    LOCAL_SCHEDULE,
    UNKNOWN
}
