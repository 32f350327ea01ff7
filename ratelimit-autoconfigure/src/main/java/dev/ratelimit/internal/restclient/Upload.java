package dev.ratelimit.internal.restclient;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.internal.call.BodyCopy;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.io.PipedInputStream;
import java.io.PipedOutputStream;
import java.nio.ByteBuffer;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.http.StreamingHttpOutputMessage.Body;
import org.springframework.http.client.ClientHttpResponse;
import org.springframework.util.StreamUtils;

/**
 * Takes a body that can be written only once, and whose size may show only then. It goes into a copy for as long as that
 * has room. Then its call starts on another thread, and the rest reaches that through a pipe.
 */
final class Upload extends OutputStream {

    private final BodyCopy copy;
    private final Function<Body, CompletableFuture<ClientHttpResponse>> start;
    private final PipedOutputStream pipe = new PipedOutputStream();
    private @Nullable CompletableFuture<ClientHttpResponse> call;
    private volatile boolean complete;

    Upload(BodyCopy copy, Function<Body, CompletableFuture<ClientHttpResponse>> start) {
        this.copy = copy;
        this.start = start;
    }

    /** Null if the whole body is in the copy, and nothing has been sent. */
    @Nullable
    ClientHttpResponse send(Body body) throws IOException {
        try (pipe) {
            body.writeTo(this);
            complete = true;
        } catch (IOException | RuntimeException e) {
            // If the call has ended, that has closed the pipe, and its answer says why.
            if (call == null || call.cancel(true)) {
                throw e;
            }
        }
        try {
            return call == null ? null : call.get();
        } catch (InterruptedException e) {
            requireNonNull(call).cancel(true);
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Interrupted while waiting for the response");
        } catch (ExecutionException e) {
            if (e.getCause() instanceof RuntimeException unchecked) {
                throw unchecked;
            }
            throw e.getCause() instanceof IOException io ? io : new IOException(e.getCause());
        }
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
        int copied = call == null ? copy.offer(bytes, offset, length) : 0;
        if (copied < length) {
            call = call != null ? call : startCall();
            pipe.write(bytes, offset + copied, length - copied);
            pipe.flush();
        }
    }

    private CompletableFuture<ClientHttpResponse> startCall() throws IOException {
        PipedInputStream rest = new PipedInputStream(pipe, BodyCopy.START_BYTES);
        CompletableFuture<ClientHttpResponse> started = start.apply(out -> {
            write(copy.bytes(), out);
            rest.transferTo(out);
            if (!complete) {
                throw new IOException("The request's body could not be written");
            }
        });
        started.whenComplete((response, error) -> BlockingCall.HELPERS.submit(() -> {
            rest.close();
            return null;
        }));
        return started;
    }

    @Override
    public void write(int one) throws IOException {
        write(new byte[] {(byte) one}, 0, 1);
    }

    /** In pieces, because some clients copy whatever one write gives them. */
    static void write(ByteBuffer bytes, OutputStream out) throws IOException {
        for (int at = 0; at < bytes.remaining(); at += StreamUtils.BUFFER_SIZE) {
            out.write(
                    bytes.array(), bytes.arrayOffset() + at, Math.min(StreamUtils.BUFFER_SIZE, bytes.remaining() - at));
        }
    }
}
