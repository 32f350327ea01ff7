package dev.ratelimit.internal.call;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOptionsResolver;
import java.util.List;
import java.util.function.UnaryOperator;

/** Asks the application's {@link CallOptionsResolver} beans. It has none until all beans exist, since one may need a client. */
public final class Resolvers implements UnaryOperator<CallContext> {

    private final Guard guard = new Guard();
    private volatile List<CallOptionsResolver> resolvers = List.of();

    public void set(List<CallOptionsResolver> beans) {
        resolvers = beans;
    }

    /** The context, with their options under its own. */
    @Override
    public CallContext apply(CallContext context) {
        CallContext resolved = context;
        for (CallOptionsResolver resolver : resolvers) {
            CallOptions options = guard.get(resolver.getClass(), resolver::resolve);
            resolved = options == null
                    ? resolved
                    : resolved.with(resolved.options().over(options));
        }
        return resolved;
    }
}
