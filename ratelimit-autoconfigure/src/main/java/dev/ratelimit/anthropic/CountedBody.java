package dev.ratelimit.anthropic;

import com.anthropic.core.http.HttpRequestBody;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A request body that OkHttp, underneath the SDK, may write only as often as we allow.
 *
 * <p>OkHttp repeats a request after any broken connection unless its body is one-shot, which also ends its recovery
 * from a pooled connection that the server has closed. The connection is out of our reach here. So a request that must
 * not run twice, or whose first connection broke, sends its head and first byte ahead of the rest. A closed connection
 * answers those with a reset, and a request that was never completed cannot have run.
 */
final class CountedBody implements HttpRequestBody {

    /** Time for a nearby server's reset to come back. Distant ones keep connections for longer than OkHttp trusts them. */
    private static final long RESET_NANOS = 10_000_000;

    private final HttpRequestBody original;
    private final ByteBuffer bytes;
    private volatile boolean careful;
    private volatile boolean unfinished;
    private final AtomicInteger allowed = new AtomicInteger();

    CountedBody(HttpRequestBody original, ByteBuffer bytes, boolean careful) {
        this.original = original;
        this.bytes = bytes;
        this.careful = careful;
    }

    CountedBody with(byte[] other) {
        return new CountedBody(original, ByteBuffer.wrap(other), careful);
    }

    void allow(int writes) {
        allowed.set(writes);
        unfinished = false;
    }

    boolean metClosedConnection() {
        return unfinished;
    }

    @Override
    public void writeTo(OutputStream out) {
        allowed.decrementAndGet();
        int ahead = careful ? Math.min(1, bytes.remaining()) : 0;
        careful = true;
        try {
            if (ahead > 0) {
                unfinished = true;
                out.flush();
                LockSupport.parkNanos(RESET_NANOS);
                out.write(bytes.get(0));
                out.flush();
                unfinished = false;
            }
            out.write(bytes.array(), bytes.arrayOffset() + ahead, bytes.remaining() - ahead);
        } catch (IOException e) {
            throw CountedBody.<RuntimeException>unchanged(e);
        }
    }

    /** The SDK is Kotlin and declares nothing, but OkHttp cleans up only after an {@link IOException}. */
    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    private static <E extends Exception> E unchanged(IOException e) throws E {
        throw (E) e;
    }

    @Override
    public @Nullable String contentType() {
        return original.contentType();
    }

    @Override
    public long contentLength() {
        return bytes.remaining();
    }

    @Override
    public boolean repeatable() {
        return allowed.get() > 0;
    }

    @Override
    public void close() {
        original.close();
    }
}
