package dev.ratelimit.okhttp;

import dev.ratelimit.CallOptions;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Lets whoever started a request cancel it by an id in a header, for SDKs that keep their OkHttp call to themselves.
 * An entry lives as long as its stream.
 */
public final class Watches {

    public static final String HEADER = CallOptions.PREFIX + "Watch";

    private final Map<String, Runnable> open = new ConcurrentHashMap<>();
    private final AtomicLong ids = new AtomicLong();

    Watches() {}

    /** Returns the value for {@link #HEADER}. */
    public String open() {
        String id = Long.toString(ids.incrementAndGet());
        open.put(id, () -> {});
        return id;
    }

    /** Ends the watch; with {@code cancel} also its request, whether that waits, runs or has yet to arrive. */
    public void close(String id, boolean cancel) {
        Runnable stop = open.remove(id);
        if (stop != null && cancel) {
            stop.run();
        }
    }

    void bind(@Nullable String id, okhttp3.Call call) throws IOException {
        Thread waiter = Thread.currentThread();
        Runnable stop = () -> {
            call.cancel();
            LockSupport.unpark(waiter);
        };
        if (id != null && open.replace(id, stop) == null) {
            throw new IOException("Canceled");
        }
    }
}
