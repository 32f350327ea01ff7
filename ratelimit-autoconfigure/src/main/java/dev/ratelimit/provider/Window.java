package dev.ratelimit.provider;

import java.util.Arrays;

/** Keeps the start and the end of a text of any length. Errors stand near the start, and usage near the end. */
final class Window {

    private static final int HEAD = 32 * 1024;
    private static final int TAIL = 16 * 1024;
    private static final int MOST = HEAD + 2 * TAIL;
    private static final byte[] NOTHING = {};

    private byte[] bytes = NOTHING;
    private int length;

    void append(byte[] source, int from, int to) {
        int offset = from;
        while (offset < to) {
            if (length == MOST) {
                System.arraycopy(bytes, MOST - TAIL, bytes, HEAD, TAIL);
                length = HEAD + TAIL;
                // What would only slide out again need not be copied.
                offset = Math.max(offset, to - TAIL);
            }
            int count = Math.min(to - offset, MOST - length);
            if (length + count > bytes.length) {
                bytes = Arrays.copyOf(bytes, Math.min(MOST, Math.max(length + count, 2 * bytes.length)));
            }
            System.arraycopy(source, offset, bytes, length, count);
            length += count;
            offset += count;
        }
    }

    byte[] bytes() {
        return bytes;
    }

    int length() {
        return length;
    }

    void clear() {
        length = 0;
    }
}
