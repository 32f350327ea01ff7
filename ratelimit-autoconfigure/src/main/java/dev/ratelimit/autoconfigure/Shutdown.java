package dev.ratelimit.autoconfigure;

import dev.ratelimit.admission.Admission;
import org.springframework.context.SmartLifecycle;

/** Refuses waiting calls at shutdown. Its phase is the highest, so a graceful web shutdown does not wait for them. */
final class Shutdown implements SmartLifecycle {

    private final Admission admission;
    private volatile boolean running;

    Shutdown(Admission admission) {
        this.admission = admission;
    }

    @Override
    public void start() {
        running = true;
        admission.closed(false);
    }

    @Override
    public void stop() {
        running = false;
        admission.closed(true);
    }

    @Override
    public boolean isRunning() {
        return running;
    }
}
