package dev.ratelimit.webclient;

import dev.ratelimit.admission.SystemTicker;
import dev.ratelimit.call.LogContext;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * Writes and queues the requests of a background batch off the caller's thread, which may be an event loop that
 * also serves chat. A body must be encoded before it can be queued, and that is most of what submitting costs.
 */
final class Intake {

    private static final String THREAD = "ratelimit-intake";

    /** Past this many, the caller's thread does the work again, and so is slowed to our pace. */
    private static final int MOST_PENDING = 10_000;

    /** One thread, so that the calls given to it keep their order. It ends when it has had nothing to do for a second. */
    private static final Executor WRITER = new ThreadPoolExecutor(
            0,
            1,
            1,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(MOST_PENDING),
            SystemTicker.daemons(THREAD),
            new ThreadPoolExecutor.CallerRunsPolicy());

    private Intake() {}

    @SuppressWarnings("ThreadPriorityCheck") // Nothing depends on the yield being honoured.
    static void later(Runnable write, Consumer<Throwable> failed) {
        if (Thread.currentThread().getName().equals(THREAD)) {
            // A filter on this thread that waits for a call of its own would otherwise wait for ever.
            write.run();
        } else {
            LogContext caller = LogContext.current();
            WRITER.execute(() -> {
                try {
                    caller.run(write);
                } catch (RuntimeException | Error e) {
                    failed.accept(e);
                }
                // On a busy machine, the threads that serve callers go first.
                Thread.yield();
            });
        }
    }
}
