package dev.ratelimit.internal.restclient;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.internal.call.Attempt;
import dev.ratelimit.internal.call.BodyCopy;
import dev.ratelimit.internal.call.Endpoint;
import dev.ratelimit.internal.call.Reroute;
import dev.ratelimit.internal.retry.Delivery;
import dev.ratelimit.internal.spring.SecretHeaders;
import java.io.IOException;
import java.io.OutputStream;
import java.net.URI;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.HttpRequest;
import org.springframework.http.StreamingHttpOutputMessage;
import org.springframework.http.StreamingHttpOutputMessage.Body;
import org.springframework.http.client.AbstractClientHttpRequest;
import org.springframework.http.client.ClientHttpRequest;
import org.springframework.http.client.ClientHttpRequestFactory;
import org.springframework.http.client.ClientHttpResponse;
import org.springframework.util.FastByteArrayOutputStream;

/** A request to a provider. Its body is copied if there is room for that, and otherwise streams as it would have. */
final class PacedRequest extends AbstractClientHttpRequest implements StreamingHttpOutputMessage {

    private final ClientHttpRequestFactory plain;
    private final PacingInterceptor interceptor;
    private final Endpoint endpoint;
    private final URI uri;
    private final HttpMethod method;
    private @Nullable Body body;
    private @Nullable FastByteArrayOutputStream written;

    PacedRequest(
            ClientHttpRequestFactory plain,
            PacingInterceptor interceptor,
            Endpoint endpoint,
            URI uri,
            HttpMethod method) {
        this.plain = plain;
        this.interceptor = interceptor;
        this.endpoint = endpoint;
        this.uri = uri;
        this.method = method;
    }

    @Override
    public void setBody(Body given) {
        body = given;
    }

    @Override
    protected OutputStream getBodyInternal(HttpHeaders headers) {
        if (written == null) {
            written = new FastByteArrayOutputStream();
            body = repeatable(written::writeTo);
        }
        return written;
    }

    @Override
    protected ClientHttpResponse executeInternal(HttpHeaders headers) throws IOException {
        Body given = requireNonNullElse(body, out -> {});
        body = null;
        BodyCopy copy = new BodyCopy(headers.getContentLength(), interceptor.observes(endpoint));
        try {
            if (given.repeatable()) {
                given.writeTo(copy);
            } else {
                Upload upload = new Upload(copy, rest -> call(copy, rest).runAsync());
                ClientHttpResponse streamed = upload.send(given);
                if (streamed != null) {
                    return streamed;
                }
            }
            return call(copy, copy.isWhole() ? null : given).run();
        } finally {
            copy.release();
        }
    }

    /** {@code source} is null if the copy holds the whole body. */
    private RestClientCall call(BodyCopy copy, @Nullable Body source) {
        return interceptor.call(
                endpoint,
                this,
                copy.bytes(),
                source == null,
                source == null || source.repeatable(),
                plain,
                (request, reroute, attempt) -> send(request, reroute, copy, source, attempt));
    }

    private ClientHttpResponse send(
            HttpRequest request, @Nullable Reroute reroute, BodyCopy copy, @Nullable Body source, Attempt attempt)
            throws IOException {
        ByteBuffer bytes = reroute == null ? copy.bytes() : ByteBuffer.wrap(reroute.body());
        ClientHttpRequest sent = (reroute == null ? plain : SecretHeaders.keptBy(plain, reroute))
                .createRequest(request.getURI(), request.getMethod());
        request.getHeaders().forEach(sent.getHeaders()::addAll);
        sent.getAttributes().putAll(request.getAttributes());
        if (source == null && !bytes.hasRemaining()) {
            return sent.execute();
        }
        if (source == null) {
            sent.getHeaders().setContentLength(bytes.remaining());
        }
        Body content = source != null ? source : repeatable(out -> Upload.write(bytes, out));
        if (sent instanceof StreamingHttpOutputMessage streaming) {
            // Clients ask for a body only once they have a connection. Some of them never ask for a GET's.
            attempt.reached(method.equals(HttpMethod.POST) ? Delivery.UNSENT : Delivery.UNKNOWN);
            Body watched = out -> {
                attempt.reached(Delivery.SENT);
                attempt.leaves(null);
                content.writeTo(out);
            };
            streaming.setBody(content.repeatable() ? repeatable(watched) : watched);
        } else {
            content.writeTo(sent.getBody());
        }
        return sent.execute();
    }

    private static Body repeatable(Body body) {
        return new Body() {
            @Override
            public void writeTo(OutputStream out) throws IOException {
                body.writeTo(out);
            }

            @Override
            public boolean repeatable() {
                return true;
            }
        };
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
