package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.admission.Admission;
import org.springframework.context.SmartLifecycle;

/** From its phase of a shutdown on, calls may wait only for so long. One that can go at once still does. */
final class Shutdown implements SmartLifecycle {

    /** After the web server and the executors, and before the connections to providers and to Redis. */
    static final int LAST_PHASE = 2;

    private final Admission admission;
    private final int phase;
    private final double seconds;
    private volatile boolean running;

    Shutdown(Admission admission, int phase, double seconds) {
        this.admission = admission;
        this.phase = phase;
        this.seconds = seconds;
    }

    @Override
    public void start() {
        running = true;
        admission.closeIn(Double.POSITIVE_INFINITY);
    }

    @Override
    public void stop() {
        running = false;
        admission.closeIn(seconds);
        if (phase == LAST_PHASE) {
            // Each report ends within the store's timeout.
            admission.flushUsage().join();
        }
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    @Override
    public int getPhase() {
        return phase;
    }
}
