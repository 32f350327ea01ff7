package dev.ratelimit.budget;

/**
 * Tells whether refusals that give no reason are for concurrency. Those keep coming at one number of running calls,
 * where refusals for a rate come at any.
 */
final class Crowd {

    /** Fewer running calls than this match by chance too often, so they must match exactly, and twice. */
    private static final int LARGE = 4;

    private int size;
    private int matches;
    private boolean believed;

    /** A call that was sent beside this many has succeeded. */
    void accepted(int running) {
        matches = running >= size ? 0 : matches;
    }

    /** Starts from a refusal with this many calls running. */
    void restart(int running) {
        size = running;
        matches = 0;
        believed = false;
    }

    /** Takes a later refusal, with the calls accepted since the one before; true once they point at a cap. */
    boolean pointsAtCap(int running, double acceptedSince) {
        if (size >= LARGE && isNear(running)) {
            believed = acceptedSince >= LARGE;
        } else if (running == size && running > 0) {
            matches += acceptedSince >= 1 ? 1 : 0;
            believed = matches >= 2;
        } else if (running < LARGE) {
            restart(running);
        }
        return believed;
    }

    /** Whether a cap was concluded from these refusals, and not from the provider's own words. */
    boolean isBelieved() {
        return believed;
    }

    boolean isNear(int running) {
        return running > 0 && Math.abs(running - size) <= 1;
    }
}
