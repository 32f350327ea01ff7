package dev.ratelimit.call;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.Scope;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Tells meters, the observation and the listeners about one call. Whatever they throw, the call goes on. */
final class CallEvents {

    private final Guard guard;
    private final Supplier<List<RateLimitListener>> listeners;
    private final CallObserver.@Nullable Trace trace;

    CallEvents(Engine engine, Scope scope, Priority priority, @Nullable Object parent) {
        this.guard = engine.guard;
        this.listeners = engine.listeners;
        this.trace = guard.get(CallObserver.class, () -> engine.observer.started(scope, priority, parent));
    }

    boolean hasListeners() {
        return !listeners.get().isEmpty();
    }

    void waiting(RateLimitListener.Wait wait) {
        tell(listener -> listener.onWait(wait));
    }

    void trace(Consumer<CallObserver.Trace> event) {
        CallObserver.Trace started = trace;
        if (started != null) {
            guard.run(CallObserver.class, () -> event.accept(started));
        }
    }

    void ended(CallOutcome outcome, @Nullable String key) {
        trace(started -> started.ended(outcome));
        tell(listener -> listener.onOutcome(outcome, key));
    }

    /** Runs a send with this call as the thread's current observation. */
    void observing(Runnable send) {
        CallObserver.Trace started = trace;
        guard.within(CallObserver.class, () -> started == null ? null : started.openScope(), send);
    }

    private void tell(Consumer<RateLimitListener> event) {
        for (RateLimitListener listener : listeners.get()) {
            guard.run(listener.getClass(), () -> event.accept(listener));
        }
    }
}
