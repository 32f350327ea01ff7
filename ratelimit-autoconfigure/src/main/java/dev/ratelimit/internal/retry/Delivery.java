package dev.ratelimit.internal.retry;

/** How far a request is known to have got. */
public enum Delivery {
    /** The client does not show it. */
    UNKNOWN,
    /** The provider cannot have got all of it. */
    UNSENT,
    SENT,
    /** A 301, 302 or 303 has answered it, so it has run. What came after that was about another request. */
    CARRIED_OUT
}
