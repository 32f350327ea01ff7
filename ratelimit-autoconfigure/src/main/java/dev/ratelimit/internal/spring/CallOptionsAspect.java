package dev.ratelimit.internal.spring;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.CallOptions;
import dev.ratelimit.WithCallOptions;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.call.CallContext;
import dev.ratelimit.internal.provider.Durations;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.autoproxy.AbstractBeanFactoryAwareAdvisingPostProcessor;
import org.springframework.aop.support.AopUtils;
import org.springframework.aop.support.ComposablePointcut;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.aop.support.annotation.AnnotationMatchingPointcut;
import org.springframework.core.MethodClassKey;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.util.ReflectionUtils;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Applies {@link WithCallOptions}. */
@SuppressWarnings("serial")
public final class CallOptionsAspect extends AbstractBeanFactoryAwareAdvisingPostProcessor {

    /** Bounded by the application's annotated methods. */
    private final Map<MethodClassKey, CallOptions> byMethod = new ConcurrentHashMap<>();

    public CallOptionsAspect() {
        advisor = new DefaultPointcutAdvisor(
                new ComposablePointcut(new AnnotationMatchingPointcut(WithCallOptions.class, true))
                        .union(new AnnotationMatchingPointcut(null, WithCallOptions.class, true)),
                (MethodInterceptor) this::invoke);
        setProxyTargetClass(true);
        // Before @Scheduled and @Async take hold of the bean.
        setOrder(LOWEST_PRECEDENCE - 1);
    }

    /** Reads every annotation now, so that a bad one stops start-up. */
    @Override
    protected boolean isEligible(Object bean, String name) {
        boolean eligible = super.isEligible(bean, name);
        if (eligible) {
            ReflectionUtils.doWithMethods(bean.getClass(), method -> options(method, bean.getClass()));
        }
        return eligible;
    }

    private @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        CallOptions own =
                options(invocation.getMethod(), AopUtils.getTargetClass(requireNonNull(invocation.getThis())));
        CallContext context = CallContext.current().with(own.over(CallOptions.current()));
        Object result;
        try (CallContext.Scope _ = context.open()) {
            result = invocation.proceed();
        }
        Class<?> declared = invocation.getMethod().getReturnType();
        if (result instanceof Flux<?> flux && declared.isAssignableFrom(Flux.class)) {
            return subscribedWith(flux, own, context);
        }
        return result instanceof Mono<?> mono && declared.isAssignableFrom(Mono.class)
                ? Mono.fromDirect(subscribedWith(mono.flux(), own, context))
                : result;
    }

    private static <T> Flux<T> subscribedWith(Flux<T> source, CallOptions own, CallContext invoked) {
        return Flux.deferContextual(chain -> {
            CallContext around = ReactorContexts.read(chain);
            return ReactorContexts.between(
                    source,
                    new ReactorContexts.Place(
                            around.with(own.over(around.options()).over(invoked.options())), false),
                    ReactorContexts.Place.current());
        });
    }

    private CallOptions options(Method method, Class<?> type) {
        return byMethod.computeIfAbsent(
                new MethodClassKey(method, type),
                key -> read(AopUtils.getMostSpecificMethod(method, type)).over(read(type)));
    }

    private static CallOptions read(AnnotatedElement element) {
        WithCallOptions given = AnnotatedElementUtils.findMergedAnnotation(element, WithCallOptions.class);
        if (given == null) {
            return CallOptions.defaults();
        }
        Double deadline = Durations.seconds(given.deadline());
        if (given.priority().length > 1
                || (deadline == null && !given.deadline().isEmpty())) {
            throw new IllegalArgumentException(
                    "@WithCallOptions on " + element + " takes one priority, and a deadline such as 20s");
        }
        CallOptions options =
                given.priority().length == 0 ? CallOptions.defaults() : CallOptions.of(given.priority()[0]);
        options = deadline == null ? options : options.deadline(Ticker.duration(deadline));
        options = given.tenant().isEmpty() ? options : options.tenant(given.tenant());
        options = given.account().isEmpty() ? options : options.account(given.account());
        return given.noFallback() ? options.noFallback() : options;
    }
}
