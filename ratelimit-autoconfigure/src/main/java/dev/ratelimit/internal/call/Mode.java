package dev.ratelimit.internal.call;

/** Whether the starter acts on what it learns. */
public enum Mode {
    ENFORCE,
    /** It learns and meters, and leaves every call as it is. */
    OBSERVE
}
