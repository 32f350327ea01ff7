package dev.ratelimit.internal.admission;

import dev.ratelimit.internal.budget.Moment;
import java.time.Clock;
import java.time.Duration;

/** Time and timers, so that tests can replace both. */
public interface Ticker {

    /** Monotonic seconds. */
    double now();

    default Moment moment() {
        return new Moment(now());
    }

    Clock clock();

    /** Runs a short task after a delay, never in the calling thread; running the result cancels it. */
    Runnable schedule(double seconds, Runnable task);

    /** Runs a step of a call, which may end in the application's code, on a thread that is no caller's. */
    void dispatch(Runnable task);

    static Duration duration(double seconds) {
        return Duration.ofNanos((long) (seconds * 1e9));
    }

    static double seconds(Duration duration) {
        return (double) duration.getSeconds() + duration.getNano() / 1e9;
    }
}
