package dev.ratelimit.internal.restclient;

import dev.ratelimit.internal.call.Endpoint;
import dev.ratelimit.internal.spring.ClientPools;
import dev.ratelimit.internal.spring.SpringHeaders;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.Map;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.StreamingHttpOutputMessage;
import org.springframework.http.StreamingHttpOutputMessage.Body;
import org.springframework.http.client.ClientHttpRequest;
import org.springframework.http.client.ClientHttpRequestFactory;
import org.springframework.http.client.ClientHttpResponse;

/**
 * Stands in for Spring's intercepting factory on a client whose only interceptor is ours. Spring's buffers every
 * request, twice over. Here other hosts' requests stream as they did, and a provider's is copied once at most.
 */
record RoutingRequestFactory(ClientHttpRequestFactory plain, PacingInterceptor interceptor)
        implements ClientHttpRequestFactory {

    @Override
    public ClientHttpRequest createRequest(URI uri, HttpMethod method) throws IOException {
        Endpoint endpoint = ClientPools.isMock(plain) ? null : interceptor.endpoint(uri);
        return endpoint != null
                ? new PacedRequest(plain, interceptor, endpoint, uri, method)
                : new Passing(plain.createRequest(uri, method));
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
