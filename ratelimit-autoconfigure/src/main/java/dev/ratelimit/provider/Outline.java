package dev.ratelimit.provider;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * A JSON request with its long strings measured and emptied. They are nearly all of its bytes and only their size
 * matters, so the parser need not walk them.
 *
 * @param tokens what the emptied strings cost
 */
record Outline(byte[] json, double tokens) {

    static final double BYTES_PER_TOKEN = 4;

    /** About what an image costs; usage corrects the rest. */
    static final double MEDIA_TOKENS = 1000;

    private static final int LONG_STRING = 256;
    private static final long EACH_BYTE = 0x0101010101010101L;

    static Outline of(byte[] body) {
        if (!isJson(body)) {
            return new Outline(body, 0);
        }
        ByteBuffer words = ByteBuffer.wrap(body).order(ByteOrder.LITTLE_ENDIAN);
        ByteArrayOutputStream kept = new ByteArrayOutputStream(LONG_STRING);
        double tokens = 0;
        int copied = 0;
        for (int open = nextQuote(words, 0); open < body.length; ) {
            int close = nextQuote(words, open + 1);
            while (close < body.length && isEscaped(body, close)) {
                close = nextQuote(words, close + 1);
            }
            if (close - open > LONG_STRING) {
                tokens += isMedia(body, open + 1, close) ? MEDIA_TOKENS : (close - open - 1) / BYTES_PER_TOKEN;
                kept.write(body, copied, open + 1 - copied);
                copied = close;
            }
            open = nextQuote(words, close + 1);
        }
        if (copied == 0) {
            return new Outline(body, 0);
        }
        kept.write(body, copied, body.length - copied);
        return new Outline(kept.toByteArray(), tokens);
    }

    /** Audio and other uploads reach here too. */
    private static boolean isJson(byte[] body) {
        int first = 0;
        while (first < body.length && Character.isWhitespace(body[first])) {
            first++;
        }
        return first < body.length && (body[first] == '{' || body[first] == '[');
    }

    /** The body's length if there is none. It tests eight bytes at a time for one that the quote turns to zero. */
    private static int nextQuote(ByteBuffer words, int from) {
        int at = from;
        for (; at <= words.limit() - Long.BYTES; at += Long.BYTES) {
            long word = words.getLong(at) ^ ('"' * EACH_BYTE);
            long zeros = (word - EACH_BYTE) & ~word & (EACH_BYTE << 7);
            if (zeros != 0) {
                return at + Long.numberOfTrailingZeros(zeros) / Byte.SIZE;
            }
        }
        while (at < words.limit() && words.get(at) != '"') {
            at++;
        }
        return Math.min(at, words.limit());
    }

    private static boolean isEscaped(byte[] body, int quote) {
        int first = quote;
        while (body[first - 1] == '\\') {
            first--;
        }
        return (quote - first) % 2 == 1;
    }

    /** Whether a long string is a URL or base64: prose does not run for long without a space or a sign. */
    private static boolean isMedia(byte[] body, int from, int to) {
        boolean plain = true;
        boolean upper = false;
        boolean other = false;
        for (int i = from; i < from + LONG_STRING; i++) {
            byte b = body[i];
            if (b <= ' ') {
                return false;
            }
            plain &= Character.isLetterOrDigit(b) || "+/-_\\".indexOf(b) >= 0;
            upper |= Character.isUpperCase(b);
            other |= !Character.isUpperCase(b);
        }
        String start = new String(body, from, 6, ISO_8859_1);
        return (plain && upper && other)
                || start.startsWith("data:")
                || ((start.startsWith("http:") || start.startsWith("https:"))
                        && to - from < MEDIA_TOKENS * BYTES_PER_TOKEN);
    }
}
