package dev.ratelimit.okhttp;

import java.io.IOException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.util.Collections;
import java.util.Map;
import java.util.WeakHashMap;
import okhttp3.Connection;
import okhttp3.MediaType;
import okhttp3.Protocol;
import okhttp3.RequestBody;
import okio.BufferedSink;
import org.jspecify.annotations.Nullable;

/**
 * A request body that OkHttp may write only as often as we allow. OkHttp repeats a request after any broken
 * connection, even one that had delivered it, unless the body claims to be one-shot. That also switches off its
 * recovery from a pooled connection that the server has closed, so such a connection is found before anything is sent.
 */
final class CountedBody extends RequestBody {

    /** A look at a connection takes a millisecond, and no server closes one that it has used this lately. */
    private static final long BUSY_NANOS = 100_000_000;

    /** Bounded by the clients' own pools. */
    private static final Map<Connection, Long> LAST_USED = Collections.synchronizedMap(new WeakHashMap<>());

    /** The server had closed the connection, and nothing was sent on it. */
    static final class StaleConnection extends IOException {
        private static final long serialVersionUID = 1;
    }

    private final RequestBody original;
    private final byte @Nullable [] bytes;
    private okhttp3.@Nullable Call call;
    private int allowed;
    private volatile boolean written;

    /** {@code bytes} stand in for a body that has been read and cannot be read again. */
    CountedBody(RequestBody original, byte @Nullable [] bytes) {
        this.original = original;
        this.bytes = bytes;
    }

    CountedBody allow(okhttp3.Call sender, int writes) {
        call = sender;
        allowed = writes;
        return this;
    }

    boolean replayable() {
        return bytes != null || !written || !original.isOneShot();
    }

    @Override
    public @Nullable MediaType contentType() {
        return original.contentType();
    }

    @Override
    public long contentLength() throws IOException {
        return original.contentLength();
    }

    @Override
    public boolean isOneShot() {
        return original.isOneShot() || allowed <= 0;
    }

    @Override
    public boolean isDuplex() {
        return original.isDuplex();
    }

    @Override
    public void writeTo(BufferedSink sink) throws IOException {
        Connection connection = call == null ? null : OkHttpInternals.connection(call);
        if (connection != null && isStale(connection)) {
            throw new StaleConnection();
        }
        // A later interceptor that reads the body, to log or sign it, has no connection yet.
        allowed -= connection == null ? 0 : 1;
        written = true;
        if (bytes != null) {
            sink.write(bytes);
        } else {
            original.writeTo(sink);
        }
    }

    /** HTTP/2 has a reader that notices a close by itself. */
    private static boolean isStale(Connection connection) {
        long now = System.nanoTime();
        Long used = connection.protocol() == Protocol.HTTP_1_1 ? LAST_USED.put(connection, now) : null;
        if (used == null || now - used < BUSY_NANOS) {
            return false;
        }
        Socket socket = connection.socket();
        try {
            int timeout = socket.getSoTimeout();
            try {
                socket.setSoTimeout(1);
                // An open connection has nothing to say between requests.
                socket.getInputStream().read();
                return true;
            } finally {
                socket.setSoTimeout(timeout);
            }
        } catch (IOException e) {
            return !(e instanceof SocketTimeoutException);
        }
    }
}
