package dev.ratelimit.admission;

import java.time.Clock;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Real time, on one daemon thread that starts with the first timer. */
public final class SystemTicker implements Ticker, AutoCloseable {

    private static final Logger LOG = LoggerFactory.getLogger(SystemTicker.class);

    private final long origin = System.nanoTime();
    private final ScheduledThreadPoolExecutor timers = new ScheduledThreadPoolExecutor(
            1,
            task -> {
                Thread thread = new Thread(null, task, "ratelimit-timer", 0, false);
                thread.setDaemon(true);
                return thread;
            },
            new ThreadPoolExecutor.DiscardPolicy());

    public SystemTicker() {
        timers.setRemoveOnCancelPolicy(true);
        timers.setExecuteExistingDelayedTasksAfterShutdownPolicy(false);
    }

    @Override
    public double now() {
        return (System.nanoTime() - origin) / 1e9;
    }

    @Override
    public Clock clock() {
        return Clock.systemUTC();
    }

    @Override
    public Runnable schedule(double seconds, Runnable task) {
        Future<?> timer = timers.schedule(
                () -> {
                    try {
                        task.run();
                    } catch (RuntimeException e) {
                        LOG.error("A timer task failed", e);
                    }
                },
                (long) Math.ceil(seconds * 1e9),
                TimeUnit.NANOSECONDS);
        return () -> timer.cancel(false);
    }

    @Override
    public void close() {
        timers.shutdown();
    }
}
