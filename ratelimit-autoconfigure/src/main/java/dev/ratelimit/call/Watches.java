package dev.ratelimit.call;

import dev.ratelimit.CallOptions;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Lets whoever started a request cancel it by an id, for libraries that lose a cancellation on its way to the client.
 * An entry lives as long as its stream.
 */
public final class Watches {

    /** The request header, or the key in a Reactor context, that carries the id. */
    public static final String ID = CallOptions.PREFIX + "Watch";

    private final Map<String, Runnable> open = new ConcurrentHashMap<>();
    private final AtomicLong ids = new AtomicLong();

    Watches() {}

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

    /** Says how to stop the watch's request; runs that at once if the watch has ended. */
    public void bind(String id, Runnable stop) {
        if (open.replace(id, stop) == null) {
            stop.run();
        }
    }
}
