package dev.ratelimit.internal.provider;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.function.Predicate;

/**
 * The lines of an event stream that are still to be read. Once output flows only the last few matter, since usage and
 * errors come at a stream's end, and the others are dropped unread.
 */
final class EventLines extends ByteArrayOutputStream {

    /** The last three events, each with its name and the blank line after it, or an error that is indented over many. */
    private static final int LAST_LINES = 40;

    private static final int USUAL_BYTES = 16 * 1024;

    /** An event may repeat the whole answer. A longer one is dropped, and its call keeps its estimate. */
    private static final int MOST_BYTES = 1 << 20;

    /** Hands over each whole line, until the reader has seen enough. */
    void read(Predicate<ByteBuffer> wantsMore) {
        int start = 0;
        boolean wanted = true;
        for (int i = 0; wanted && i < count; i++) {
            if (buf[i] == '\n') {
                wanted = wantsMore.test(ByteBuffer.wrap(buf, start, i - start).slice());
                start = i + 1;
            }
        }
        dropBefore(start);
    }

    /** Adds the bytes; with {@code lastOnly}, earlier lines may go to make room. */
    void add(byte[] bytes, int offset, int length, boolean lastOnly) {
        if (lastOnly && count + length > Math.max(USUAL_BYTES, buf.length)) {
            int start = startOfLastLines(bytes, offset, offset + length);
            dropBefore(start > offset ? count : startOfLastLines(buf, 0, count));
            write(bytes, start, offset + length - start);
        } else {
            write(bytes, offset, length);
        }
        if (count > MOST_BYTES) {
            reset();
        }
    }

    private static int startOfLastLines(byte[] bytes, int from, int to) {
        int start = to;
        for (int lines = 0; start > from && lines <= LAST_LINES; start--) {
            lines += bytes[start - 1] == '\n' ? 1 : 0;
        }
        return start;
    }

    private void dropBefore(int start) {
        System.arraycopy(buf, start, buf, 0, count - start);
        count -= start;
    }
}
