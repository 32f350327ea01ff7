package dev.ratelimit.internal.call;

import io.micrometer.context.ThreadLocalAccessor;
import org.jspecify.annotations.Nullable;

/** A web request that work is being done for. It follows that work to other threads, and counts only until it is answered. */
public final class WebRequest {

    private static final ThreadLocal<@Nullable WebRequest> CURRENT = new ThreadLocal<>();

    private volatile boolean answered;

    public void answered() {
        answered = true;
    }

    boolean isOpen() {
        return !answered;
    }

    /** Also for Micrometer's context propagation, with which it registers itself. */
    public static final class Accessor implements ThreadLocalAccessor<WebRequest> {

        @Override
        public Object key() {
            return WebRequest.class;
        }

        @Override
        public @Nullable WebRequest getValue() {
            return CURRENT.get();
        }

        @Override
        public void setValue(@Nullable WebRequest request) {
            CURRENT.set(request);
        }

        @Override
        public void setValue() {
            CURRENT.set(null);
        }
    }
}
