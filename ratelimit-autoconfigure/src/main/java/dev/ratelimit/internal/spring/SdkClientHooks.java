package dev.ratelimit.internal.spring;

import java.lang.reflect.Modifier;
import java.util.List;
import java.util.function.UnaryOperator;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.util.ReflectionUtils;

/**
 * Covers an SDK's clients: those that are beans, and those inside Spring AI's beans, which offer no hook.
 *
 * @param cover returns the client to use in place of one, which may be the same
 */
public record SdkClientHooks(List<Class<?>> clients, UnaryOperator<Object> cover) implements BeanPostProcessor {

    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        if (bean.getClass().getName().startsWith("org.springframework.ai.")) {
            ReflectionUtils.doWithFields(
                    bean.getClass(),
                    field -> {
                        ReflectionUtils.makeAccessible(field);
                        Object client = field.get(bean);
                        if (client != null) {
                            field.set(bean, cover.apply(client));
                        }
                    },
                    field -> clients.contains(field.getType()) && !Modifier.isStatic(field.getModifiers()));
        }
        return bean;
    }

    /** A mock stays the object that its test has set up. */
    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        return clients.stream()
                                .anyMatch(type -> type.isInstance(bean)
                                        && type.getPackageName()
                                                .equals(bean.getClass().getPackageName()))
                        && !bean.getClass().getName().contains("$")
                ? cover.apply(bean)
                : bean;
    }
}
