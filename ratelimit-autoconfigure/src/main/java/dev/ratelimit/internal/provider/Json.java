package dev.ratelimit.internal.provider;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The one mapper for reading untrusted bodies. */
final class Json {

    static final JsonMapper MAPPER = new JsonMapper();

    /** A parser that is fed in pieces holds each string whole, so this bounds what one response can make it hold. */
    private static final int LONGEST_STRING = 1 << 19;

    private static final JsonFactory PIECES = JsonFactory.builder()
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxStringLength(LONGEST_STRING)
                    .build())
            .build();

    private Json() {}

    /** A parser of tokens only, which costs less to set up than the mapper's. */
    static JsonParser tokens(ByteBuffer bytes) {
        return MAPPER.tokenStreamFactory()
                .createParser(ObjectReadContext.empty(), bytes.array(), bytes.arrayOffset(), bytes.remaining());
    }

    /** A parser of tokens that is fed as bytes arrive. */
    static JsonParser fed() {
        return PIECES.createNonBlockingByteArrayParser(ObjectReadContext.empty());
    }

    /** Null if the bytes are not JSON. */
    static @Nullable JsonNode tree(ByteBuffer bytes) {
        try {
            return MAPPER.readTree(bytes.array(), bytes.arrayOffset(), bytes.remaining());
        } catch (JacksonException malformed) {
            return null;
        }
    }

    /** A scalar's text; empty for anything else. */
    static String text(JsonNode node) {
        return node.isValueNode() && !node.isNull() ? node.asString() : "";
    }
}
