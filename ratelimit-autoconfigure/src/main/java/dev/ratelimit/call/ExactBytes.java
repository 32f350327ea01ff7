package dev.ratelimit.call;

import java.io.ByteArrayOutputStream;

/** Collects a request's body. If its length is known, that takes one array and no further copy. */
public final class ExactBytes extends ByteArrayOutputStream {

    /** The length is negative if it is unknown. */
    public ExactBytes(long length) {
        super((int) Math.max(0, Math.min(length, CallRequest.MOST_JSON_BYTES)));
    }

    public byte[] array() {
        return count == buf.length ? buf : toByteArray();
    }
}
