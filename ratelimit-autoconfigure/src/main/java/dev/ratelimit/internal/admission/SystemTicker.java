package dev.ratelimit.internal.admission;

import java.time.Clock;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Real time. One thread keeps the timers and hands each task to a worker, because a task may end in the
 * application's own filters, and one of those that blocks must not stop every other scope's clock.
 */
public final class SystemTicker implements Ticker, AutoCloseable {

    private static final int MOST_WORKERS = 64;
    private static final Logger LOG = LoggerFactory.getLogger(SystemTicker.class);

    private final Dispatcher dispatcher = new Dispatcher(this, daemons("ratelimit-send"));
    private final long origin = System.nanoTime();
    private final ScheduledThreadPoolExecutor timers =
            new ScheduledThreadPoolExecutor(1, daemons("ratelimit-timer"), new ThreadPoolExecutor.DiscardPolicy());
    private final ThreadPoolExecutor workers = new ThreadPoolExecutor(
            0,
            MOST_WORKERS,
            1,
            TimeUnit.MINUTES,
            new SynchronousQueue<>(),
            daemons("ratelimit-worker"),
            new ThreadPoolExecutor.CallerRunsPolicy());

    /** Makes threads that inherit no thread-local from whichever caller happens to start them. */
    public static ThreadFactory daemons(String name) {
        return task -> {
            Thread thread = new Thread(null, task, name, 0, false);
            thread.setDaemon(true);
            return thread;
        };
    }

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
                () -> workers.execute(() -> {
                    try {
                        task.run();
                    } catch (RuntimeException e) {
                        LOG.error("A timer task failed", e);
                    }
                }),
                (long) Math.ceil(seconds * 1e9),
                TimeUnit.NANOSECONDS);
        // Taking it out of the queue may wait for a lock, which an event loop must not.
        return () -> timers.execute(() -> timer.cancel(false));
    }

    @Override
    public void dispatch(Runnable task) {
        dispatcher.execute(task);
    }

    @Override
    public void close() {
        timers.shutdown();
        workers.shutdown();
    }
}
