package dev.ratelimit.internal.call;

import dev.ratelimit.CallOptions;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * Lets whoever started a request cancel it by an id, for libraries that lose a cancellation on its way to the client.
 * An entry lives as long as its stream.
 */
public final class Watches {

    /** The request header, or the key in a Reactor context, that carries the id. */
    public static final String ID = CallOptions.PREFIX + "Watch";

    private record Watch(CallContext context, Runnable stop) {}

    private final Map<String, Watch> open = new ConcurrentHashMap<>();
    private final AtomicLong ids = new AtomicLong();

    Watches() {}

    /** The context is for the request, which the library may send from a thread of its own. */
    public String open(CallContext context) {
        String id = Long.toString(ids.incrementAndGet());
        open.put(id, new Watch(context, () -> {}));
        return id;
    }

    /** Ends the watch; with {@code cancel} also its request, whether that waits, runs or has yet to arrive. */
    public void close(String id, boolean cancel) {
        Watch watch = open.remove(id);
        if (watch != null && cancel) {
            watch.stop.run();
        }
    }

    @Nullable
    CallContext context(String id) {
        Watch watch = open.get(id);
        return watch == null ? null : watch.context;
    }

    /** Says how to stop the watch's request; runs that at once if the watch has ended. */
    public void bind(String id, Runnable stop) {
        if (open.computeIfPresent(id, (key, watch) -> new Watch(watch.context, stop)) == null) {
            stop.run();
        }
    }
}
