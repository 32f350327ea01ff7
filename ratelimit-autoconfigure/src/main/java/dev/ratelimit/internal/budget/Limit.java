package dev.ratelimit.internal.budget;

/** The arithmetic of one kind of limit. Only {@link #take} changes it. */
public interface Limit {

    /** Rounding must not make a cost that has just come to fit wait again. */
    double ROUNDING = 1e-6;

    /** Enough slack in an even pace that a late timer costs no throughput. */
    double TIMER_SECONDS = 0.01;

    /** Its name for people. */
    String kind();

    double capacity();

    /** What comes back in a second, on average. */
    double perSecond();

    double left(Moment now);

    /** When this much will have been available in all, if nothing else is taken. It may exceed the capacity. */
    Moment reaches(double amount, Moment now);

    /** A negative amount is given back. */
    void take(double amount, Moment at);

    /** For how long nothing may come back once it is spent. Room that is kept for chat has to last that long. */
    double drySeconds(Moment now);

    /** Whether a little of it comes back in every moment. */
    default boolean refillsSteadily() {
        return false;
    }

    /** When all of it comes back at once; never, for a limit that comes back bit by bit. */
    default Moment resetsAt(Moment now) {
        return Moment.NEVER;
    }

    /** Whether what is left does not tell when more comes back. Only a log of the calls does. */
    default boolean dependsOnWhenItWasSpent() {
        return false;
    }
}
