package dev.ratelimit.restclient;

import com.github.tomakehurst.wiremock.http.Body;
import dev.ratelimit.spring.SpringHeaders;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.Proxy;
import java.net.URI;
import java.util.List;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.BeansException;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.StreamingHttpOutputMessage;
import org.springframework.http.client.ClientHttpRequest;
import org.springframework.http.client.ClientHttpRequestFactory;
import org.springframework.http.client.ClientHttpResponse;
import org.springframework.http.client.InterceptingClientHttpRequestFactory;
import org.springframework.util.ReflectionUtils;
import org.springframework.web.client.RestClient;

/**
 * Keeps requests to other hosts streaming. Spring buffers every request body of a client that has an interceptor,
 * and has no hook to choose by host, so a client whose only interceptor is ours gets its request factory replaced.
 */
public final class OtherHosts implements BeanPostProcessor {

    private static final Logger LOG = LoggerFactory.getLogger(OtherHosts.class);
    private static final String SPRINGS_BUILDER = "org.springframework.web.client.DefaultRestClientBuilder";

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        return bean.getClass().getName().equals(SPRINGS_BUILDER) ? followed(bean, RestClient.Builder.class) : bean;
    }

    /** A builder makes clients and a client makes builders, so both are followed. */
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
        DirectFieldAccessor fields = new DirectFieldAccessor(client);
        try {
            if (fields.getPropertyValue("interceptors") instanceof List<?> all
                    && all.size() == 1
                    && all.get(0) instanceof RateLimitInterceptor ours
                    && fields.getPropertyValue("bufferingPredicate") == null
                    && fields.getPropertyValue("clientRequestFactory") instanceof ClientHttpRequestFactory plain) {
                ClientHttpRequestFactory limited = new InterceptingClientHttpRequestFactory(plain, List.of(ours));
                fields.setPropertyValue(
                        "interceptingRequestFactory", (ClientHttpRequestFactory) (uri, method) -> ours.covers(uri)
                                ? limited.createRequest(uri, method)
                                : new Passing(plain.createRequest(uri, method)));
                return true;
            }
        } catch (BeansException e) {
            LOG.warn("This version of Spring is not known: a RestClient buffers its request bodies for every host");
        }
        return false;
    }

    /** The client's own request, less the control headers. */
    private record Passing(ClientHttpRequest request) implements ClientHttpRequest, StreamingHttpOutputMessage {

        @Override
        public ClientHttpResponse execute() throws IOException {
            SpringHeaders.removeControl(request.getHeaders());
            return request.execute();
        }

        @Override
        public void setBody(Body body) {
            if (request instanceof StreamingHttpOutputMessage streaming) {
                streaming.setBody(body);
                return;
            }
            try {
                body.writeTo(request.getBody());
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        public OutputStream getBody() throws IOException {
            return request.getBody();
        }

        @Override
        public HttpMethod getMethod() {
            return request.getMethod();
        }

        @Override
        public URI getURI() {
            return request.getURI();
        }

        @Override
        public Map<String, Object> getAttributes() {
            return request.getAttributes();
        }

        @Override
        public HttpHeaders getHeaders() {
            return request.getHeaders();
        }
    }
}
