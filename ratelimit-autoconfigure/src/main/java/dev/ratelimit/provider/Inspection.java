package dev.ratelimit.provider;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.budget.Demand;
import java.nio.ByteBuffer;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/**
 * The model and size of a JSON request.
 *
 * @param modelFrom where the model's quoted name starts in the body
 * @param modelTo just past its closing quote
 */
public record Inspection(@Nullable String model, Demand demand, int modelFrom, int modelTo) {

    public static final Inspection NOTHING = new Inspection(null, Demand.NONE, 0, 0);

    private static final double BYTES_PER_TOKEN = 4;
    /** About what an image costs; usage corrects the rest. */
    private static final double MEDIA_TOKENS = 1000;

    private static final int SHORTEST_BLOB = 256;
    private static final Set<String> OUTPUT_CAPS = Set.of(
            "max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens", "num_predict");
    private static final Set<String> MEDIA_LINKS =
            Set.of("image_url", "file_id", "file_url", "fileUri", "file_uri", "url");

    /** Reads tokens only: no string but the model's is decoded, so a large prompt costs one pass and no copy. */
    public static Inspection of(byte[] body) {
        String model = null;
        int modelFrom = 0;
        int modelTo = 0;
        double cap = 0;
        double tokens = 0;
        try (JsonParser parser = Json.tokens(body, 0, body.length)) {
            int depth = 0;
            int textFrom = -1;
            for (JsonToken token = parser.nextToken(); token != null; token = parser.nextToken()) {
                if (textFrom >= 0) {
                    int length = (int) parser.currentTokenLocation().getByteOffset() - textFrom;
                    tokens += isBlob(body, textFrom + 1, length) ? MEDIA_TOKENS : length / BYTES_PER_TOKEN;
                    textFrom = -1;
                }
                String name = token.isScalarValue() ? requireNonNullElse(parser.currentName(), "") : "";
                if (token == JsonToken.VALUE_STRING && depth == 1 && name.equals("model")) {
                    modelFrom = (int) parser.currentTokenLocation().getByteOffset();
                    model = parser.getString();
                    modelTo = (int) parser.currentLocation().getByteOffset();
                } else if (token == JsonToken.VALUE_STRING && MEDIA_LINKS.contains(name)) {
                    tokens += MEDIA_TOKENS;
                } else if (token == JsonToken.VALUE_STRING) {
                    textFrom = (int) parser.currentTokenLocation().getByteOffset();
                } else if (token == JsonToken.VALUE_NUMBER_INT && depth <= 2 && OUTPUT_CAPS.contains(name)) {
                    cap = Math.max(0, Math.min(1e7, parser.getDoubleValue()));
                } else if (token == JsonToken.VALUE_NUMBER_INT && name.isEmpty()) {
                    // An input that is already tokens.
                    tokens++;
                } else {
                    depth += token.isStructStart() ? 1 : token.isStructEnd() ? -1 : 0;
                }
            }
        } catch (JacksonException malformed) {
            // The provider will say what is wrong with it; what was read so far serves.
        }
        return new Inspection(model, new Demand(Math.max(1, tokens), cap), modelFrom, modelTo);
    }

    /** Whether a string is a data URL or base64: prose does not run for long without a space or a sign. */
    private static boolean isBlob(byte[] body, int from, int length) {
        if (length <= SHORTEST_BLOB + 16 || from < 0 || from + SHORTEST_BLOB > body.length) {
            return false;
        }
        if (new String(body, from, 5, ISO_8859_1).equals("data:") && body[from + 5] != ' ') {
            return true;
        }
        boolean upper = false;
        boolean other = false;
        for (int i = from; i < from + SHORTEST_BLOB; i++) {
            byte b = body[i];
            if (!(b > 0 && Character.isLetterOrDigit(b)) && "+/-_\\".indexOf(b) < 0) {
                return false;
            }
            upper |= Character.isUpperCase(b);
            other |= !Character.isUpperCase(b);
        }
        return upper && other;
    }

    /** The body with another model's name, and every other byte as it was. */
    public byte[] withModel(byte[] body, String other) {
        if (model == null) {
            return body;
        }
        byte[] name = Json.MAPPER.writeValueAsBytes(other);
        return ByteBuffer.allocate(body.length - (modelTo - modelFrom) + name.length)
                .put(body, 0, modelFrom)
                .put(name)
                .put(body, modelTo, body.length - modelTo)
                .array();
    }
}
