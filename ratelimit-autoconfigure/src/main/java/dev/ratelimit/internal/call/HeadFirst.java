package dev.ratelimit.internal.call;

import java.io.FilterOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;

/**
 * For a request with effects, which is never repeated once it may have arrived. A client cannot tell a pooled connection
 * that the server had closed from one that broke under the request. So the head goes ahead of the body: a closed
 * connection answers it with a reset, and a request that was never completed cannot have run.
 */
public final class HeadFirst extends FilterOutputStream {

    /** Time for a nearby server's reset to come back. Distant ones keep connections for longer than OkHttp trusts them. */
    private static final Duration RESET_TIME = Duration.ofMillis(10);

    private boolean begun;

    public HeadFirst(OutputStream connection) {
        super(connection);
    }

    @Override
    public void write(int one) throws IOException {
        write(new byte[] {(byte) one}, 0, 1);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        int ahead = begun ? 0 : Math.min(1, length);
        if (ahead > 0) {
            begun = true;
            out.flush();
            LockSupport.parkNanos(RESET_TIME.toNanos());
            out.write(bytes, offset, ahead);
            out.flush();
        }
        out.write(bytes, offset + ahead, length - ahead);
    }
}
