package dev.ratelimit.autoconfigure;

import static java.util.Objects.requireNonNull;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.health.actuate.endpoint.StatusAggregator;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.boot.health.contributor.Status;

/**
 * Keeps our limiters and breakers out of Resilience4j's health indicators. Those report on every entry of a registry if
 * its default configuration says so, and a provider's outage would take the application down with it.
 */
final class Resilience4jHealth implements BeanPostProcessor {

    private final ObjectProvider<StatusAggregator> aggregator;

    Resilience4jHealth(ObjectProvider<StatusAggregator> aggregator) {
        this.aggregator = aggregator;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (!(bean instanceof HealthIndicator indicator
                && bean.getClass().getName().startsWith("io.github.resilience4j."))) {
            return bean;
        }
        ProxyFactory proxy = new ProxyFactory(bean);
        proxy.setProxyTargetClass(true);
        proxy.addAdvice((org.aopalliance.intercept.MethodInterceptor) invocation -> {
            if (!invocation.getMethod().getName().equals("health")) {
                return invocation.proceed();
            }
            Health.Builder health = withoutOurs(requireNonNull(indicator.health()));
            boolean details = invocation.getArguments().length == 0
                    || Boolean.TRUE.equals(invocation.getArguments()[0]);
            return details
                    ? health.build()
                    : Health.status(health.build().getStatus()).build();
        });
        return proxy.getProxy(bean.getClass().getClassLoader());
    }

    private Health.Builder withoutOurs(Health all) {
        Map<String, Object> theirs = new LinkedHashMap<>(all.getDetails());
        if (!theirs.keySet().removeIf(entry -> entry.startsWith("ratelimit:"))) {
            return Health.status(all.getStatus()).withDetails(theirs);
        }
        Set<Status> statuses = theirs.values().stream()
                .map(entry -> entry instanceof Health health ? health.getStatus() : Status.UNKNOWN)
                .collect(Collectors.toSet());
        return Health.status(
                        aggregator.getIfUnique(StatusAggregator::getDefault).getAggregateStatus(statuses))
                .withDetails(theirs);
    }
}
