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
        return resolvers.isEmpty() ? context : context.with(context.options().over(options()));
    }

    /** What they give on this thread. An earlier one outranks a later. */
    public CallOptions options() {
        CallOptions all = CallOptions.defaults();
        for (CallOptionsResolver resolver : resolvers) {
            CallOptions options = guard.get(resolver.getClass(), resolver::resolve);
            all = options == null ? all : all.over(options);
        }
        return all;
    }
}
