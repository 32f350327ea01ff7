package dev.ratelimit.internal.observation;

/** How calls are doing, the worst first. */
enum State {
    /** Calls are lost, or none gets through. */
    FAILING,
    /** Requests are out, and the provider has answered none for far longer than it usually takes. */
    HANGING,
    PAUSED,
    WAITING,
    FINE;

    boolean isTrouble() {
        return compareTo(WAITING) < 0;
    }
}
