package dev.ratelimit;

/** Who goes first when calls wait for the same budget, in order of rank. */
public enum Priority {
    /** Someone is watching: goes first and may spend the reserve. */
    INTERACTIVE,
    /** The default. */
    NORMAL,
    /** Goes last, waits longest, and is the first to be refused when the queue is full. */
    BACKGROUND
}
