package dev.ratelimit.internal.call;

import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.concurrent.Semaphore;

/**
 * A copy of a request's body, to read the model and the size from. Without the starter the body might have streamed, so
 * all copies together take at most an eighth of the heap. Where a body does not fit, its start is kept.
 */
public final class BodyCopy extends OutputStream {

    /** Of every body this much is kept. The queue's own bound covers that. */
    public static final int START_BYTES = 64 * 1024;

    /** The largest request that providers take. */
    public static final int MOST_BYTES = 32 * 1024 * 1024;

    private static final Semaphore ROOM =
            new Semaphore((int) Math.min(Integer.MAX_VALUE, Runtime.getRuntime().maxMemory() / 8));

    private int most;
    private byte[] bytes = {};
    private int count;
    private int reserved;
    private boolean whole = true;

    /** The length is negative if it is unknown. In observe mode, the start is all that is wanted. */
    public BodyCopy(long length, boolean startOnly) {
        most = startOnly ? START_BYTES : MOST_BYTES;
        if (length > 0 && (length > most || !grow((int) length))) {
            most = START_BYTES;
            whole = false;
        }
    }

    /** Returns how many of the bytes it has taken. */
    public int offer(byte[] source, int offset, int length) {
        int needed = (int) Math.min(most, (long) count + length);
        if (needed > bytes.length && !grow(Math.min(most, Math.max(needed, 2 * bytes.length)))) {
            most = Math.max(START_BYTES, bytes.length);
            bytes = Arrays.copyOf(bytes, most);
        }
        int taken = Math.min(length, bytes.length - count);
        System.arraycopy(source, offset, bytes, count, taken);
        count += taken;
        whole &= taken == length;
        return taken;
    }

    private boolean grow(int size) {
        int more = Math.max(0, size - START_BYTES) - reserved;
        boolean fits = more == 0 || ROOM.tryAcquire(more);
        if (fits) {
            reserved += more;
            bytes = Arrays.copyOf(bytes, size);
        }
        return fits;
    }

    @Override
    public void write(byte[] source, int offset, int length) {
        offer(source, offset, length);
    }

    @Override
    public void write(int one) {
        offer(new byte[] {(byte) one}, 0, 1);
    }

    /** False if the body is longer than what is kept. */
    public boolean isWhole() {
        return whole;
    }

    public ByteBuffer bytes() {
        return ByteBuffer.wrap(bytes, 0, count).slice();
    }

    /** The call has its answer. This is not {@code close}, which whoever writes the body may call. */
    public void release() {
        ROOM.release(reserved);
        reserved = 0;
    }
}
