package dev.ratelimit.internal.call;

import dev.ratelimit.CallOptions;
import org.jspecify.annotations.Nullable;

/**
 * What a piece of work gives to the calls that it makes.
 *
 * @param watch the id by which its request can be cancelled
 * @param transaction whether the work holds a transaction
 * @param within the call whose sending this work is a part of, as fetching a token is
 */
public record CallContext(
        CallOptions options,
        @Nullable WebRequest request,
        @Nullable String watch,
        boolean transaction,
        dev.ratelimit.@Nullable Scope within) {

    public static final CallContext NONE = new CallContext(CallOptions.defaults(), null, null, false, null);

    private static final CallOptions.Accessor OPTIONS = new CallOptions.Accessor();
    private static final WebRequest.Accessor REQUEST = new WebRequest.Accessor();
    private static final ThreadLocal<@Nullable String> WATCH = new ThreadLocal<>();

    /** The scope of the call that this thread is sending. A Reactor context has it under this very object. */
    public static final ScopedValue<dev.ratelimit.Scope> SENDING = ScopedValue.newInstance();

    public static CallContext current() {
        return new CallContext(
                CallOptions.current(),
                REQUEST.getValue(),
                WATCH.get(),
                Transactions.onThisThread(),
                SENDING.isBound() ? SENDING.get() : null);
    }

    public CallContext with(CallOptions changed) {
        return new CallContext(changed, request, watch, transaction, within);
    }

    public CallContext with(WebRequest serving) {
        return new CallContext(options, serving, watch, transaction, within);
    }

    public CallContext watched(String id) {
        return new CallContext(options, request, id, transaction, within);
    }

    /** For work that may make several calls at once. */
    public CallContext shared() {
        return new CallContext(options.withoutKey(), request, null, false, null);
    }

    /** Until the result is closed, this replaces the thread's own. */
    public Scope open() {
        CallContext outer = current();
        set();
        return outer::set;
    }

    public void run(Runnable task) {
        try (Scope _ = open()) {
            task.run();
        }
    }

    private void set() {
        OPTIONS.setValue(options);
        REQUEST.setValue(request);
        WATCH.set(watch);
    }

    /** Puts back what the thread had. */
    public interface Scope extends AutoCloseable {

        @Override
        void close();
    }
}
