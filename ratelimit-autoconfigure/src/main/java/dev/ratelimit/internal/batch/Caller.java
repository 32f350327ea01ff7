package dev.ratelimit.internal.batch;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.internal.call.CallContext;
import dev.ratelimit.internal.call.CallerContext;
import dev.ratelimit.internal.call.Engine;
import org.springframework.web.context.request.RequestContextHolder;

/** Whoever hands a batch its items: their options and thread-locals, which the items run with. */
record Caller(CallOptions options, CallerContext context) {

    static Caller current(Engine engine) {
        return new Caller(
                engine.resolvers().apply(CallContext.current()).options().withoutKey(), engine.callerContext());
    }

    void run(String item, Runnable work) {
        context.run(() -> {
            // A batch outlives a web request, and the server uses that one's objects again for somebody else's.
            RequestContextHolder.resetRequestAttributes();
            CallContext.NONE
                    .with(CallOptions.of(Priority.BACKGROUND).partOf(item).over(options))
                    .run(work);
        });
    }
}
