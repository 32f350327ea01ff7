package dev.ratelimit.restclient;

import com.github.tomakehurst.wiremock.http.Body;
import dev.ratelimit.call.ExactBytes;
import dev.ratelimit.spring.SpringHeaders;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.HttpRequest;
import org.springframework.http.StreamingHttpOutputMessage;
import org.springframework.http.client.AbstractClientHttpRequest;
import org.springframework.http.client.ClientHttpRequest;
import org.springframework.http.client.ClientHttpRequestFactory;
import org.springframework.http.client.ClientHttpResponse;
import org.springframework.util.StreamUtils;

/**
 * Stands in for Spring's intercepting factory on a client whose only interceptor is ours. Spring's buffers every
 * request, twice over. Here other hosts' requests stream as they did, and a provider's is copied once.
 */
record RoutingRequestFactory(ClientHttpRequestFactory plain, RateLimitInterceptor interceptor)
        implements ClientHttpRequestFactory {

    @Override
    public ClientHttpRequest createRequest(URI uri, HttpMethod method) throws IOException {
        return interceptor.covers(uri) ? new Paced(uri, method) : new Passing(plain.createRequest(uri, method));
    }

    private ClientHttpResponse send(HttpRequest request, byte[] body) throws IOException {
        ClientHttpRequest sent = plain.createRequest(request.getURI(), request.getMethod());
        request.getHeaders().forEach(sent.getHeaders()::addAll);
        sent.getAttributes().putAll(request.getAttributes());
        if (body.length > 0) {
            sent.getHeaders().setContentLength(body.length);
            new Passing(sent).setBody(new StreamingHttpOutputMessage.Body() {
                @Override
                public void writeTo(OutputStream out) throws IOException {
                    // In pieces, because some clients copy whatever one write gives them.
                    for (int at = 0; at < body.length; at += StreamUtils.BUFFER_SIZE) {
                        out.write(body, at, Math.min(StreamUtils.BUFFER_SIZE, body.length - at));
                    }
                }

                @Override
                public boolean repeatable() {
                    return true;
                }
            });
        }
        return sent.execute();
    }

    private final class Paced extends AbstractClientHttpRequest {

        private final URI uri;
        private final HttpMethod method;
        private @Nullable ExactBytes body;

        Paced(URI uri, HttpMethod method) {
            this.uri = uri;
            this.method = method;
        }

        @Override
        protected OutputStream getBodyInternal(HttpHeaders headers) {
            body = body != null ? body : new ExactBytes(headers.getContentLength());
            return body;
        }

        @Override
        protected ClientHttpResponse executeInternal(HttpHeaders headers) throws IOException {
            byte[] bytes = body == null ? new byte[0] : body.array();
            body = null;
            return interceptor.intercept(this, bytes, RoutingRequestFactory.this::send, () -> plain);
        }

        @Override
        public HttpMethod getMethod() {
            return method;
        }

        @Override
        public URI getURI() {
            return uri;
        }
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
