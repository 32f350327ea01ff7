package dev.ratelimit.internal.call;

import io.micrometer.context.ContextRegistry;
import io.micrometer.context.ContextSnapshot;
import io.micrometer.context.ContextSnapshotFactory;
import io.micrometer.context.integration.Slf4jThreadLocalAccessor;
import org.jspecify.annotations.Nullable;
import org.springframework.context.i18n.LocaleContextThreadLocalAccessor;
import org.springframework.web.context.request.RequestContextHolder;

/** A caller's thread-locals, kept for the threads that go on with its call. */
public final class CallerContext {

    /** What the application and its libraries have registered, such as the security context and the observation. */
    private static final ContextSnapshotFactory REGISTERED =
            ContextSnapshotFactory.builder().clearMissing(true).build();

    /** What nobody registers by default. A registry of our own leaves the application's propagation as it is. */
    private static final ContextSnapshotFactory USUAL = ContextSnapshotFactory.builder()
            .contextRegistry(new ContextRegistry()
                    .registerThreadLocalAccessor(new Slf4jThreadLocalAccessor())
                    .registerThreadLocalAccessor(new LocaleContextThreadLocalAccessor())
                    .registerThreadLocalAccessor(
                            "request",
                            RequestContextHolder::getRequestAttributes,
                            RequestContextHolder::setRequestAttributes,
                            RequestContextHolder::resetRequestAttributes))
            .clearMissing(true)
            .build();

    private final ContextSnapshot usual = USUAL.captureAll();
    private final @Nullable ContextSnapshot registered;
    private final Guard guard;

    CallerContext(Guard guard) {
        this.guard = guard;
        this.registered = guard.get(ContextSnapshot.class, REGISTERED::captureAll);
    }

    public void run(Runnable task) {
        ContextSnapshot snapshot = registered;
        try (ContextSnapshot.Scope _ = usual.setThreadLocals()) {
            guard.within(ContextSnapshot.class, () -> snapshot == null ? null : snapshot.setThreadLocals(), task);
        }
    }
}
