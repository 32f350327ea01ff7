package dev.ratelimit.internal.call;

import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;

/** The server's threads that are serving a web request, and the bound on how many of them wait in the starter. */
public final class RequestThreads {

    @SuppressWarnings("ThreadLocalUsage") // Each application context counts its own request threads.
    private final ThreadLocal<@Nullable Serving> current = new ThreadLocal<>();

    private final Semaphore places;

    public RequestThreads(int mostWaiting) {
        this.places = new Semaphore(mostWaiting);
    }

    /** This thread serves a request until the result is closed. */
    public Serving serve() {
        Serving serving = new Serving();
        current.set(serving);
        return serving;
    }

    @Nullable
    Serving current() {
        return current.get();
    }

    /** One request on one thread. It takes one place however many of its calls wait, and none once it lets go of the thread. */
    public final class Serving implements AutoCloseable {

        private int waiting;
        private boolean over;

        private Serving() {}

        /** False if the call must be refused. */
        synchronized boolean startWaiting() {
            boolean allowed = over || waiting > 0 || places.tryAcquire();
            waiting += allowed ? 1 : 0;
            return allowed;
        }

        synchronized void stopWaiting() {
            if (--waiting == 0 && !over) {
                places.release();
            }
        }

        @Override
        public synchronized void close() {
            current.remove();
            if (waiting > 0 && !over) {
                places.release();
            }
            over = true;
        }
    }
}
