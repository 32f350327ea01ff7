package dev.ratelimit.provider;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.budget.Demand;
import java.nio.ByteBuffer;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;

/** The model and size of a JSON request. */
public record Inspection(@Nullable String model, Demand demand) {

    public static final Inspection NOTHING = new Inspection(null, Demand.NONE);

    private static final Set<String> OUTPUT_CAPS = Set.of(
            "max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens", "num_predict");
    private static final Set<String> MEDIA_LINKS =
            Set.of("image_url", "file_id", "file_url", "fileUri", "file_uri", "url");

    public static Inspection of(byte[] body) {
        Outline outline = Outline.of(body);
        String model = null;
        double cap = 0;
        double tokens = outline.tokens();
        try (JsonParser parser = Json.tokens(outline.json(), 0, outline.json().length)) {
            for (JsonToken token = parser.nextToken(); token != null; token = parser.nextToken()) {
                String name = token.isScalarValue() ? requireNonNullElse(parser.currentName(), "") : "";
                if (isModel(parser)) {
                    model = parser.getString();
                } else if (token == JsonToken.VALUE_STRING) {
                    // In bytes, as the long ones are: scripts with more bytes to a character have more tokens too.
                    int length = parser.getString().getBytes(UTF_8).length;
                    tokens += length > 0 && MEDIA_LINKS.contains(name)
                            ? Outline.MEDIA_TOKENS
                            : length / Outline.BYTES_PER_TOKEN;
                } else if (token == JsonToken.VALUE_NUMBER_INT && name.isEmpty()) {
                    // An input that is already tokens.
                    tokens++;
                } else if (token == JsonToken.VALUE_NUMBER_INT && depth(parser) <= 2 && OUTPUT_CAPS.contains(name)) {
                    cap = Math.max(0, Math.min(1e7, parser.getDoubleValue()));
                }
            }
        } catch (JacksonException malformed) {
            // The provider will say what is wrong with it; what was read so far serves.
        }
        return new Inspection(model, new Demand(Math.max(1, tokens), cap));
    }

    /** The body with another model's name, and every other byte as it was. */
    public static byte[] withModel(byte[] body, String other) {
        int from = 0;
        int to = 0;
        try (JsonParser parser = Json.tokens(body, 0, body.length)) {
            while (parser.nextToken() != null) {
                if (isModel(parser)) {
                    int start = (int) parser.currentTokenLocation().getByteOffset();
                    parser.finishToken();
                    from = start;
                    to = (int) parser.currentLocation().getByteOffset();
                }
            }
        } catch (JacksonException malformed) {
            // The alternative will say what is wrong with it.
        }
        if (to == 0) {
            return body;
        }
        byte[] name = Json.MAPPER.writeValueAsBytes(other);
        return ByteBuffer.allocate(body.length - (to - from) + name.length)
                .put(body, 0, from)
                .put(name)
                .put(body, to, body.length - to)
                .array();
    }

    private static boolean isModel(JsonParser parser) {
        return parser.hasToken(JsonToken.VALUE_STRING) && depth(parser) == 1 && "model".equals(parser.currentName());
    }

    private static int depth(JsonParser parser) {
        return parser.streamReadContext().getNestingDepth();
    }
}
