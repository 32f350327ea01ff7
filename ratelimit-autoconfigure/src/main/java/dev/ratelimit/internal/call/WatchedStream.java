package dev.ratelimit.internal.call;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.internal.admission.Ticker;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** A response body on a blocking client: what was held, then the rest as the attempt watches it go by. */
final class WatchedStream extends InputStream {

    private static final int CHUNK = 8192;
    private static final int FIRST_CHUNK = 2048;

    private final InputStream source;
    private final Attempt attempt;
    private final Runnable release;
    private final Runnable abort;
    private final Predicate<Throwable> callerLeft;
    private ByteBuffer ready = ByteBuffer.allocate(0);
    /** A read that outlasted the time bound on holding; it is the caller's next. */
    private volatile @Nullable CompletableFuture<ByteBuffer> pending;

    private @Nullable IOException failure;
    private boolean ended;
    private volatile boolean reading;
    private volatile boolean touched;
    private final AtomicBoolean closed = new AtomicBoolean();

    /** {@code release} closes the response, and {@code abort} breaks off a read on another thread. */
    WatchedStream(
            InputStream source, Attempt attempt, Runnable release, Runnable abort, Predicate<Throwable> callerLeft) {
        this.callerLeft = callerLeft;
        this.source = source;
        this.attempt = attempt;
        this.release = release;
        this.abort = abort;
    }

    /** Reads for as long as the attempt wants more. */
    Attempt.Body hold(Ticker ticker) {
        double until = ticker.now() + attempt.holdSeconds();
        byte[] buffer = new byte[FIRST_CHUNK];
        try {
            while (ticker.now() < until) {
                // A blocking read cannot be timed, so a stream's is made on another thread unless it is ready.
                int count = attempt.isStream() && source.available() == 0
                        ? readWithin(buffer, until - ticker.now())
                        : source.read(buffer);
                ended = count < 0;
                if (ended || pending != null || !attempt.hold(buffer, 0, count)) {
                    break;
                }
                buffer = count == buffer.length && count < CHUNK ? new byte[CHUNK] : buffer;
            }
        } catch (IOException e) {
            failure = e;
        }
        ready = ByteBuffer.wrap(attempt.held());
        return failure != null ? attempt.cut(failure) : ended ? Attempt.Body.ENDED : Attempt.Body.OPEN;
    }

    private int readWithin(byte[] buffer, double seconds) throws IOException {
        CompletableFuture<ByteBuffer> read = CompletableFuture.supplyAsync(
                () -> {
                    try {
                        int count = source.read(buffer);
                        return count < 0 ? null : ByteBuffer.wrap(buffer, 0, count);
                    } catch (IOException e) {
                        throw new UncheckedIOException(e);
                    }
                },
                BlockingCall.HELPERS);
        pending = read;
        ByteBuffer chunk = awaitPending(read, seconds);
        return pending != null ? 0 : chunk == null ? -1 : chunk.remaining();
    }

    /** Null at the end of the body, and also when time runs out, which leaves the read pending. */
    private @Nullable ByteBuffer awaitPending(CompletableFuture<ByteBuffer> read, double seconds) throws IOException {
        try {
            ByteBuffer chunk = read.get((long) (seconds * 1e9), TimeUnit.NANOSECONDS);
            pending = null;
            return chunk;
        } catch (TimeoutException e) {
            return null;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Interrupted while reading the response");
        } catch (ExecutionException e) {
            pending = null;
            throw e.getCause() instanceof UncheckedIOException io
                    ? requireNonNull(io.getCause())
                    : new IOException(e.getCause());
        }
    }

    /** Why holding ended with a cut. */
    IOException failure() {
        return requireNonNull(failure);
    }

    /** Whether the caller has left the body alone since this was last asked. */
    boolean untouched() {
        boolean untouched = !reading && !touched;
        touched = false;
        return untouched;
    }

    @Override
    public int read() throws IOException {
        byte[] one = new byte[1];
        return readNBytes(one, 0, 1) == 0 ? -1 : one[0] & 0xff;
    }

    @Override
    public int read(byte[] buffer, int offset, int length) throws IOException {
        if (length == 0) {
            return 0;
        }
        reading = true;
        try {
            int count = next(buffer, offset, length);
            if (count < 0) {
                attempt.close(Attempt.Body.ENDED);
            }
            return count;
        } catch (IOException e) {
            CallOutcome outcome = attempt.close(callerLeft.test(e) ? Attempt.Body.OPEN : Attempt.Body.CUT);
            throw outcome == null ? e : outcome.attachTo(e);
        } finally {
            touched = true;
            reading = false;
        }
    }

    private int next(byte[] buffer, int offset, int length) throws IOException {
        CompletableFuture<ByteBuffer> read = pending;
        if (!ready.hasRemaining() && read != null && failure == null) {
            ByteBuffer chunk = awaitPending(read, Double.POSITIVE_INFINITY);
            ended = chunk == null;
            if (chunk != null) {
                attempt.pass(chunk.array(), chunk.arrayOffset(), chunk.remaining());
                ready = chunk;
            }
        }
        if (ready.hasRemaining()) {
            int count = Math.min(length, ready.remaining());
            ready.get(buffer, offset, count);
            return count;
        }
        if (failure != null) {
            throw failure;
        }
        int count = ended ? -1 : source.read(buffer, offset, length);
        ended = count < 0;
        if (count > 0) {
            attempt.pass(buffer, offset, count);
        }
        return count;
    }

    @Override
    public int available() throws IOException {
        return ready.hasRemaining() || ended || pending != null ? ready.remaining() : source.available();
    }

    @Override
    public void close() {
        if (closed.compareAndSet(false, true)) {
            attempt.close(Attempt.Body.OPEN);
            CompletableFuture<ByteBuffer> read = pending;
            if (read == null || read.isDone()) {
                release.run();
            } else {
                abort.run();
                read.whenComplete((chunk, error) -> release.run());
            }
        }
    }
}
