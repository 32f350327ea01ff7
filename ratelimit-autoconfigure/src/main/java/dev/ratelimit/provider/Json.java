package dev.ratelimit.provider;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The one mapper for reading untrusted bodies. */
final class Json {

    static final JsonMapper MAPPER = new JsonMapper();

    private Json() {}

    /** A parser of tokens only, which costs less to set up than the mapper's. */
    static JsonParser tokens(byte[] bytes, int offset, int length) {
        return MAPPER.tokenStreamFactory().createParser(ObjectReadContext.empty(), bytes, offset, length);
    }

    static JsonParser tokens(ByteBuffer body) {
        return tokens(body.array(), body.arrayOffset(), body.remaining());
    }

    /** Null if the bytes are not JSON. */
    static @Nullable JsonNode tree(byte[] bytes, int offset, int length) {
        try {
            return MAPPER.readTree(bytes, offset, length);
        } catch (JacksonException malformed) {
            return null;
        }
    }

    /** A scalar's text; empty for anything else. */
    static String text(JsonNode node) {
        return node.isValueNode() && !node.isNull() ? node.asString() : "";
    }
}
