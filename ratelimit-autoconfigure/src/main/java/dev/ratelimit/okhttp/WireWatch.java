package dev.ratelimit.okhttp;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.call.Attempt;
import dev.ratelimit.internal.call.HeadFirst;
import dev.ratelimit.internal.call.WireFailure;
import dev.ratelimit.internal.retry.Delivery;
import dev.ratelimit.internal.retry.Safety;
import java.io.IOException;
import java.net.ProtocolException;
import okhttp3.Interceptor;
import okhttp3.MediaType;
import okhttp3.Protocol;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import okio.BufferedSink;
import okio.Okio;
import org.jspecify.annotations.Nullable;

/**
 * Sees each request that OkHttp makes for one call, beneath its redirects and its recovery. Those stay OkHttp's, but for
 * two things: it may not repeat a request with effects that may have arrived, nor one that a provider has refused.
 */
final class WireWatch implements Interceptor {

    private static final String RETRY_AFTER = "Retry-After";

    /** OkHttp recovers from every failure but a few, and this is one of those. */
    private static final class Unrecoverable extends ProtocolException {
        private static final long serialVersionUID = 1;
    }

    private final Safety safety;
    private @Nullable Attempt attempt;
    private boolean seen;
    private boolean written;

    WireWatch(Safety safety) {
        this.safety = safety;
    }

    /** One attempt's way down OkHttp's chain. */
    interface Exchange {
        Response run() throws IOException;
    }

    /** With {@code last}, no interceptor after ours can send the request by another way than the one that we watch. */
    Response follow(Attempt next, boolean last, Exchange exchange) throws IOException {
        attempt = next;
        seen = false;
        next.reached(last ? Delivery.UNSENT : Delivery.UNKNOWN);
        try {
            return exchange.run();
        } catch (Unrecoverable e) {
            throw (IOException) requireNonNull(e.getCause());
        }
    }

    @Override
    public Response intercept(Chain chain) throws IOException {
        Attempt current = requireNonNull(attempt);
        if (!seen) {
            // The request does come this way, so from here on we know how far it gets.
            seen = true;
            current.reached(Delivery.UNSENT);
        }
        current.leaves(null);
        Request request = chain.request();
        boolean effects = safety == Safety.EFFECTS && request.body() != null;
        boolean multiplexed = requireNonNull(chain.connection()).protocol().compareTo(Protocol.HTTP_1_1) > 0;
        written = !effects || multiplexed;
        Response response;
        try {
            response = chain.proceed(
                    written
                            ? request
                            : request.newBuilder()
                                    .method(request.method(), headFirst(request.body()))
                                    .build());
        } catch (IOException e) {
            if (!written || WireFailure.isTurnedBack(e)) {
                throw e;
            }
            current.reached(Delivery.SENT);
            throw effects ? (IOException) new Unrecoverable().initCause(e) : e;
        }
        int status = response.code();
        if (status >= 301 && status <= 303 && request.method().equals("POST")) {
            current.reached(Delivery.CARRIED_OUT);
        }
        // OkHttp repeats these two at once, where the attempt loop would back off.
        if (safety != Safety.OBSERVED && status == 503 && "0".equals(response.header(RETRY_AFTER))) {
            return response.newBuilder().removeHeader(RETRY_AFTER).build();
        }
        return effects && status == 408
                ? response.newBuilder().header(RETRY_AFTER, "1").build()
                : response;
    }

    private RequestBody headFirst(RequestBody body) {
        return new RequestBody() {
            @Override
            public @Nullable MediaType contentType() {
                return body.contentType();
            }

            @Override
            public long contentLength() throws IOException {
                return body.contentLength();
            }

            @Override
            public void writeTo(BufferedSink sink) throws IOException {
                BufferedSink careful = Okio.buffer(Okio.sink(new HeadFirst(sink.outputStream())));
                body.writeTo(careful);
                if (careful.isOpen()) {
                    careful.emit();
                }
                written = true;
            }
        };
    }
}
