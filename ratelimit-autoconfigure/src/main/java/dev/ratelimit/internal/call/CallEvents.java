package dev.ratelimit.internal.call;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.Scope;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.WaitEstimate;
import java.lang.reflect.Method;
import java.time.Clock;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ClassUtils;

/** Tells meters, the observation and the listeners about one call. Whatever they throw, the call goes on. */
final class CallEvents {

    /** Working out usage means reading every event of a stream, so it is done only for a listener that wants it. */
    private static final ClassValue<Boolean> HEARS_OF_USAGE = new ClassValue<>() {
        @Override
        protected Boolean computeValue(Class<?> listener) {
            Method heard = ClassUtils.getMethodIfAvailable(listener, "onUsage", RateLimitListener.Usage.class);
            return heard == null || heard.getDeclaringClass() != RateLimitListener.class;
        }
    };

    private final Guard guard;
    private final ControlHeaders options;
    private final Clock clock;
    private final @Nullable WorkItem item;
    private WorkItem.Stage stage = WorkItem.Stage.NONE;
    private boolean ended;
    private final Supplier<List<RateLimitListener>> listeners;
    private final CallObserver.@Nullable Trace trace;

    CallEvents(Engine engine, Scope scope, ControlHeaders options, @Nullable Object parent) {
        this.options = options;
        this.item = options.item == null ? null : engine.items().get(options.item);
        this.clock = engine.ticker.clock();
        this.guard = engine.guard;
        this.listeners = engine.listeners;
        this.trace = guard.get(
                CallObserver.class,
                () -> engine.observer.started(scope, options.rank(), parent != null ? parent : options.parent));
        if (options.tenant.isEmpty() && engine.settings.tenants().areSet()) {
            guard.run(CallObserver.class, () -> engine.observer.untenanted(scope));
        }
    }

    boolean hearsOfWaits() {
        return followsWaits() || !listeners.get().isEmpty();
    }

    /** Only a call's own callback hears again when the expected time moves. */
    boolean followsWaits() {
        return options.waitCallback != null;
    }

    void waiting(Scope scope, WaitCause cause, WaitEstimate expected, boolean first) {
        RateLimitListener.Wait wait = new RateLimitListener.Wait(
                scope,
                options.rank(),
                options.key,
                cause,
                expected.source() == TimeSource.PROVIDER ? clock.instant().plus(expected.duration()) : null,
                options.tenantText,
                expected);
        Consumer<RateLimitListener.Wait> callback = options.waitCallback;
        if (callback != null) {
            guard.run(callback.getClass(), () -> callback.accept(wait));
        }
        if (first) {
            tell(listener -> listener.onWait(wait));
        }
    }

    void trace(Consumer<CallObserver.Trace> event) {
        CallObserver.Trace started = trace;
        if (started != null) {
            guard.run(CallObserver.class, () -> event.accept(started));
        }
    }

    /** Tells the batch that the call is a part of, if there is one. */
    void moved(WorkItem.Stage to, Scope scope) {
        if (item != null) {
            synchronized (this) {
                if (!ended) {
                    item.moved(stage, to, scope);
                }
                stage = to;
                ended |= to == WorkItem.Stage.NONE;
            }
        }
    }

    void ended(CallOutcome outcome, @Nullable Bill bill) {
        RateLimitListener.Usage usage = close(bill, outcome.scope());
        trace(started -> started.ended(outcome));
        if (item != null) {
            item.ended(outcome, usage);
            moved(WorkItem.Stage.NONE, outcome.scope());
        }

        tell(listener -> listener.onOutcome(outcome, options.key));
    }

    RateLimitListener.@Nullable Usage close(@Nullable Bill bill, Scope scope) {
        RateLimitListener.Usage usage = bill == null ? null : bill.close(options, scope);
        if (usage != null) {
            tell(listener -> listener.onUsage(usage));
        }
        return usage;
    }

    boolean hearsOfUsage() {
        for (RateLimitListener listener : listeners.get()) {
            if (HEARS_OF_USAGE.get(listener.getClass())) {
                return true;
            }
        }
        return item != null;
    }

    @Nullable
    String tenantText() {
        return options.tenantText;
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
