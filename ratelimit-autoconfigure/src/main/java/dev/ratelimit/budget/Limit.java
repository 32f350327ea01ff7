package dev.ratelimit.budget;

/** The arithmetic of one kind of limit. Only {@link #take} changes it. */
public sealed interface Limit permits Bucket, FixedWindow, SlidingWindow {

    /** Rounding must not make a cost that has just come to fit wait again. */
    double ROUNDING = 1e-6;

    double capacity();

    /** What comes back in a second, on average. */
    double perSecond();

    double left(Moment now);

    /** When this much will have been available in all, if nothing else is taken. It may exceed the capacity. */
    Moment reaches(double amount, Moment now);

    /** A negative amount is given back. */
    void take(double amount, Moment at);

    /** When all of it comes back at once; never, for a limit that comes back bit by bit. */
    default Moment resetsAt(Moment now) {
        return Moment.NEVER;
    }
}
