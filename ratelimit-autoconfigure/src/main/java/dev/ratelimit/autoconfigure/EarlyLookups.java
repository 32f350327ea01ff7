package dev.ratelimit.autoconfigure;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.internal.resilience.Registries;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import io.github.resilience4j.circuitbreaker.CircuitBreakerRegistry;
import io.github.resilience4j.ratelimiter.RateLimiterRegistry;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.config.BeanPostProcessor;

/**
 * Makes a lookup of one of our names in a Resilience4j registry give the real entry, even before any call has been made.
 * A registry would make a stock one, which no call would ever be counted in.
 */
final class EarlyLookups implements BeanPostProcessor {

    private final Supplier<@Nullable Registries> registries;

    EarlyLookups(Supplier<@Nullable Registries> registries) {
        this.registries = registries;
    }

    /** The registry itself, which makes stock entries. */
    static <T> T plain(T registry, Class<T> type) {
        return type.cast(requireNonNullElse(AopProxyUtils.getSingletonTarget(registry), registry));
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String beanName) {
        if (!(bean instanceof RateLimiterRegistry
                || bean instanceof BulkheadRegistry
                || bean instanceof CircuitBreakerRegistry)) {
            return bean;
        }
        ProxyFactory proxy = new ProxyFactory(bean);
        proxy.addAdvice((org.aopalliance.intercept.MethodInterceptor) invocation -> {
            Object[] arguments = invocation.getArguments();
            if (arguments.length > 0 && arguments[0] instanceof String name && name.startsWith(Registries.PREFIX)) {
                install(invocation.getMethod().getName(), name);
            }
            return invocation.proceed();
        });
        return proxy.getProxy(bean.getClass().getClassLoader());
    }

    private void install(String lookup, String name) {
        Registries ours = registries.get();
        switch (ours == null ? "" : lookup) {
            case "rateLimiter" -> requireNonNull(ours).rateLimiter(name);
            case "bulkhead" -> requireNonNull(ours).bulkhead(name);
            case "circuitBreaker" -> requireNonNull(ours).breaker(name);
            default -> {}
        }
    }
}
