package dev.ratelimit.internal.call;

import dev.ratelimit.internal.admission.ConnectionPool;
import dev.ratelimit.internal.provider.HeaderView;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A request in no client's terms.
 *
 * @param body its bytes, from position 0 of a heap buffer, if they are in memory
 * @param whole false if those are only the start of the body
 * @param replayable whether the same bytes can be sent again, asked after each attempt
 * @param parent the caller's observation, where it is not on the thread
 * @param reroutable whether the transport can send it to an alternative
 * @param pool the client's connections, if they are bounded and we can tell how
 */
public record CallRequest(
        String method,
        URI uri,
        HeaderView headers,
        @Nullable ByteBuffer body,
        boolean whole,
        BooleanSupplier replayable,
        @Nullable Object parent,
        boolean reroutable,
        @Nullable ConnectionPool pool) {

    @Override
    public String toString() {
        return "CallRequest[" + method + "]";
    }

    int fingerprint() {
        return Objects.hash(uri, body);
    }

    CallRequest withoutBody() {
        return new CallRequest(method, uri, headers, null, false, replayable, parent, reroutable, pool);
    }
}
