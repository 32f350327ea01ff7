package dev.ratelimit.internal.spring;

import dev.ratelimit.CallOptions;
import dev.ratelimit.internal.call.Resolvers;
import org.reactivestreams.Publisher;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Hooks;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/**
 * Gives a reactive chain the tenant of the thread that subscribes to it, or its batch. Its later steps run on other threads, where
 * neither {@code apply} nor a resolver knows it any more. A chain that is subscribed with no tenant stays as it is.
 */
public final class TenantHook implements AutoCloseable {
    /** Bound while the resolvers run, since one may subscribe to a chain of its own. */
    private static final ScopedValue<Boolean> RESOLVING = ScopedValue.newInstance();

    private final String key = TenantHook.class.getName() + System.identityHashCode(this);
    private final Resolvers resolvers;
    private volatile boolean asksResolvers;

    public TenantHook(Resolvers resolvers) {
        this.resolvers = resolvers;
        Hooks.onLastOperator(key, this::withTenant);
    }

    /** Resolvers are asked about every subscription, so that is done only where a tenant is capped or billed. */
    public void askResolvers() {
        asksResolvers = true;
    }

    /** It serves many callers, so what a resolver finds there is nobody's in particular. Lettuce's are not marked as Reactor's are. */
    private static boolean isEventLoop() {
        return Schedulers.isInNonBlockingThread()
                || Thread.currentThread().getClass().getName().startsWith("io.netty.");
    }

    private Publisher<Object> withTenant(Publisher<Object> chain) {
        CallOptions options = CallOptions.current().inherited();
        CallOptions tenant = options.headers().isEmpty() && asksResolvers && !RESOLVING.isBound() && !isEventLoop()
                ? ScopedValue.where(RESOLVING, true).call(resolvers::options).inherited()
                : options;
        if (tenant.headers().isEmpty()) {
            return chain;
        }
        return switch (chain) {
            case Mono<Object> mono -> mono.contextWrite(context -> ReactorContexts.inherit(context, tenant));
            case Flux<Object> flux -> flux.contextWrite(context -> ReactorContexts.inherit(context, tenant));
            default -> chain;
        };
    }

    @Override
    public void close() {
        Hooks.resetOnLastOperator(key);
    }
}
