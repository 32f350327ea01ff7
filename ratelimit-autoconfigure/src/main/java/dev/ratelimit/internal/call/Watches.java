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

    record Watch(CallContext context, @Nullable Object parent, Runnable stop) {}

    private final Map<String, Watch> open = new ConcurrentHashMap<>();
    private final AtomicLong ids = new AtomicLong();

    Watches() {}

    /** The context and the parent observation are for the request, which the library may send from a thread of its own. */
    public String open(CallContext context, @Nullable Object parent) {
        String id = Long.toString(ids.incrementAndGet());
        open.put(id, new Watch(context, parent, () -> {}));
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
    Watch find(String id) {
        return open.get(id);
    }

    /** Says how to stop the watch's request; runs that at once if the watch has ended. */
    public void bind(String id, Runnable stop) {
        if (open.computeIfPresent(id, (key, watch) -> new Watch(watch.context, watch.parent, stop)) == null) {
            stop.run();
        }
    }
}
