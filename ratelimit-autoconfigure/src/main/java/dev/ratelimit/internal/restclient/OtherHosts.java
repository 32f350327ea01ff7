package dev.ratelimit.internal.restclient;

import dev.ratelimit.internal.spring.Fields;
import java.lang.reflect.Proxy;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.http.client.ClientHttpRequestFactory;
import org.springframework.http.client.SimpleClientHttpRequestFactory;
import org.springframework.http.converter.ByteArrayHttpMessageConverter;
import org.springframework.util.ReflectionUtils;
import org.springframework.web.client.RestClient;

/**
 * Keeps requests to other hosts streaming. Spring buffers every request body of a client that has an interceptor,
 * and has no hook to choose by host, so a client whose only interceptor is ours gets its request factory replaced.
 */
public final class OtherHosts implements BeanPostProcessor {

    private static final String SPRINGS_BUILDER = "org.springframework.web.client.DefaultRestClientBuilder";

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        return bean.getClass().getName().equals(SPRINGS_BUILDER) ? followed(bean, RestClient.Builder.class) : bean;
    }

    /** A builder makes clients and a client makes builders, so both are followed. */
    @SuppressWarnings("ReferenceEquality") // A proxy's own equals cannot call equals.
    private static Object followed(Object target, Class<?> type) {
        return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, (self, method, arguments) -> {
            if (ReflectionUtils.isEqualsMethod(method)) {
                return self == arguments[0];
            }
            Object result = AopUtils.invokeJoinpointUsingReflection(target, method, arguments);
            if (result instanceof RestClient.Builder) {
                return result == target ? self : followed(result, RestClient.Builder.class);
            }
            return result instanceof RestClient client && reroute(client) ? followed(client, RestClient.class) : result;
        });
    }

    private static boolean reroute(RestClient client) {
        RoutingRequestFactory routing = routing(client, "clientRequestFactory");
        return routing != null && Fields.write(client, "interceptingRequestFactory", routing);
    }

    /** The builder of an HTTP service group is no bean, so it is changed once everybody else has configured it. */
    public static void reroute(RestClient.Builder builder) {
        RoutingRequestFactory routing = routing(builder, "requestFactory");
        if (routing != null && Fields.write(builder, "interceptors", null)) {
            builder.requestFactory(routing);
        }
    }

    /** A template that has interceptors of its own is buffered anyway, and they must run after the wait. */
    @SuppressWarnings("removal")
    public static void cover(org.springframework.web.client.RestTemplate template, PacingInterceptor interceptor) {
        if (template.getInterceptors().isEmpty()) {
            template.setRequestFactory(new RoutingRequestFactory(template.getRequestFactory(), interceptor));
        } else {
            template.getInterceptors().add(0, interceptor);
        }
    }

    /** Whether this version of Spring's client can be kept streaming. */
    public static boolean isSupported(PacingInterceptor interceptor) {
        RestClient.Builder builder = RestClient.builder()
                .configureMessageConverters(converters ->
                        converters.disableDefaults().addCustomConverter(new ByteArrayHttpMessageConverter()))
                .requestFactory(new SimpleClientHttpRequestFactory())
                .requestInterceptor(interceptor);
        return routing(builder, "requestFactory") != null && reroute(builder.build());
    }

    private static @Nullable RoutingRequestFactory routing(Object owner, String factoryField) {
        return Fields.read(owner, "interceptors") instanceof List<?> all
                        && all.size() == 1
                        && all.get(0) instanceof PacingInterceptor ours
                        && Fields.read(owner, "bufferingPredicate") == null
                        && Fields.read(owner, factoryField) instanceof ClientHttpRequestFactory plain
                ? new RoutingRequestFactory(plain, ours)
                : null;
    }
}
