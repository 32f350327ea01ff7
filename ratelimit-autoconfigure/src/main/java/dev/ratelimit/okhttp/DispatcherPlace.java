package dev.ratelimit.okhttp;

import dev.ratelimit.Priority;
import dev.ratelimit.internal.admission.ConnectionPool;
import java.util.concurrent.atomic.AtomicInteger;
import okhttp3.Dispatcher;
import org.jspecify.annotations.Nullable;

/**
 * An asynchronous call's place among the few that OkHttp's dispatcher runs at once. An interceptor cannot let go of its
 * thread, so while the call waits or its stream is held, the dispatcher is told to run one more.
 */
final class DispatcherPlace {

    /** Each call that has stepped aside holds a thread. Past this many of a dispatcher's, only chat still does so. */
    private static final int MOST_THREADS = 4096;

    private final Dispatcher dispatcher;
    private final AtomicInteger runningOnHost;
    private boolean aside;

    private DispatcherPlace(Dispatcher dispatcher, AtomicInteger runningOnHost) {
        this.dispatcher = dispatcher;
        this.runningOnHost = runningOnHost;
    }

    /** Null for a call that runs on its caller's thread. */
    static @Nullable DispatcherPlace of(okhttp3.Call call) {
        AtomicInteger running = OkHttpInternals.runningOnHost(call);
        return running == null
                ? null
                : new DispatcherPlace(OkHttpInternals.client(call).dispatcher(), running);
    }

    /** Calls that have waited are let go by us and not by the dispatcher, so we keep to its bound. */
    ConnectionPool pool() {
        return new ConnectionPool(dispatcher, dispatcher.getMaxRequestsPerHost());
    }

    void leave(Priority priority) {
        if (!aside
                && (dispatcher.getMaxRequests() < MOST_THREADS || priority == Priority.INTERACTIVE)
                && dispatcher.getMaxRequests() < Integer.MAX_VALUE) {
            aside = true;
            runningOnHost.decrementAndGet();
            widen(1);
        }
    }

    void takeBack() {
        if (aside) {
            aside = false;
            runningOnHost.incrementAndGet();
            widen(-1);
        }
    }

    private void widen(int change) {
        synchronized (DispatcherPlace.class) {
            dispatcher.setMaxRequests(Math.max(1, dispatcher.getMaxRequests() + change));
        }
    }
}
