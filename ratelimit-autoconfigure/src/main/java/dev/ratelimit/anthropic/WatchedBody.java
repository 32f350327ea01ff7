package dev.ratelimit.anthropic;

import com.anthropic.core.http.HttpRequestBody;
import dev.ratelimit.internal.call.Attempt;
import dev.ratelimit.internal.call.HeadFirst;
import dev.ratelimit.internal.retry.Delivery;
import dev.ratelimit.internal.retry.Safety;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** A request's body, which tells its attempt once the client has taken all of it. */
record WatchedBody(@Nullable String contentType, ByteBuffer bytes, Attempt attempt, Safety safety)
        implements HttpRequestBody {

    @Override
    public void writeTo(OutputStream connection) {
        attempt.leaves(null);
        try {
            OutputStream out = safety == Safety.EFFECTS ? new HeadFirst(connection) : connection;
            out.write(bytes.array(), bytes.arrayOffset(), bytes.remaining());
            attempt.reached(Delivery.SENT);
        } catch (IOException e) {
            throw WatchedBody.<RuntimeException>unchanged(e);
        }
    }

    /** The SDK is Kotlin and declares nothing, but OkHttp cleans up only after an {@link IOException}. */
    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    private static <E extends Exception> E unchanged(IOException e) throws E {
        throw (E) e;
    }

    @Override
    public long contentLength() {
        return bytes.remaining();
    }

    @Override
    public boolean repeatable() {
        return true;
    }

    @Override
    public void close() {}
}
