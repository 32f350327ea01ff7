package dev.ratelimit.internal.admission;

import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedTransferQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * The threads on which a call goes on after a wait. They belong to no caller and inherit nothing from one.
 *
 * <p>One thread keeps calls in the order in which they were let go. The application's filters run here and may block,
 * so another thread joins whenever the task at the head of the queue has not moved.
 */
final class Dispatcher implements Executor {

    private static final int MOST_THREADS = 256;
    private static final long STUCK_MILLIS = 10;

    /** Holds at most a few tasks for each waiting call, and those are bounded. */
    private final BlockingQueue<Runnable> queue = new LinkedTransferQueue<>();

    private final ThreadPoolExecutor threads;
    private final AtomicBoolean watching = new AtomicBoolean();
    private final Ticker ticker;

    Dispatcher(Ticker ticker, ThreadFactory factory) {
        this.threads = new ThreadPoolExecutor(1, MOST_THREADS, 10, TimeUnit.SECONDS, queue, factory);
        this.ticker = ticker;
        threads.allowCoreThreadTimeOut(true);
    }

    @Override
    public void execute(Runnable task) {
        threads.execute(task);
        watch();
    }

    private void watch() {
        Runnable head = queue.peek();
        if (head != null && watching.compareAndSet(false, true)) {
            ticker.schedule(STUCK_MILLIS / 1000.0, () -> {
                boolean stuck = head.equals(queue.peek());
                threads.setCorePoolSize(stuck ? Math.min(MOST_THREADS, threads.getPoolSize() + 1) : 1);
                watching.set(false);
                watch();
            });
        }
    }
}
