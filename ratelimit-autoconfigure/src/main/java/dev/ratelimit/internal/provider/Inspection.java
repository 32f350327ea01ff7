package dev.ratelimit.internal.provider;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.internal.budget.Demand;
import java.nio.ByteBuffer;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.TokenStreamContext;

/**
 * What a JSON request holds.
 *
 * @param variant the service tier or speed that it asks for, if providers meter that apart
 * @param prompted whether it has any of the fields that models take their input from
 * @param items the requests that it bundles
 * @param effects whether running it changes something at the provider or beyond
 */
public record Inspection(
        @Nullable String model, @Nullable String variant, Demand demand, boolean prompted, int items, boolean effects) {

    public static final Inspection NOTHING = new Inspection(null, null, Demand.NONE, false, 0, false);
    public static final String FAST = "fast";

    private static final Set<String> INPUTS =
            Set.of("messages", "input", "inputs", "prompt", "contents", "query", "documents", "texts");

    /** A form's fields stand before or after its files. */
    private static final int FORM_END_BYTES = 4096;

    private static final Pattern FORM_MODEL =
            Pattern.compile("; name=\"?model\"?\r\n(?:[^\r\n]+\r\n){0,4}\r\n([^\r\n]{1,200})\r\n");

    public static final double BYTES_PER_TOKEN = 4;

    /** About what an image costs; usage corrects the rest. */
    public static final double MEDIA_TOKENS = 1000;

    /** Prose does not run for this many bytes without a space or a sign. */
    private static final int LONGEST_WORD = 256;

    /** A data URL, or base64, which mixes capitals with other characters. */
    private static final Pattern ENCODED = Pattern.compile("data:.*|(?=.*[A-Z])(?=.*[^A-Z])[\\w+/\\\\-]+");

    private static final Set<String> OUTPUT_CAPS = Set.of(
            "max_tokens",
            "max_completion_tokens",
            "max_output_tokens",
            "maxOutputTokens",
            "maxTokens",
            "num_predict",
            "n_predict");
    private static final Set<String> MEDIA_LINKS =
            Set.of("image_url", "file_id", "file_url", "fileUri", "file_uri", "url");

    /** Remote tools, a background job, a stored conversation and a sandbox that outlives the call. */
    private static final Set<String> EFFECTS =
            Set.of("mcp_servers", "background", "conversation", "conversation_id", "container");

    public static Inspection of(ByteBuffer body) {
        if (body.remaining() > 1 && body.get(0) == '-' && body.get(1) == '-') {
            return ofForm(body);
        }
        String variant = null;
        boolean prompted = false;
        int items = 0;
        String model = null;
        double cap = 0;
        double tokens = 0;
        boolean effects = false;
        try (JsonParser parser = Json.tokens(body)) {
            JsonToken token = parser.nextToken();
            while (token != null) {
                String name = token.isScalarValue() ? requireNonNullElse(parser.currentName(), "") : "";
                effects |= hasEffects(parser, name);
                prompted |=
                        token == JsonToken.PROPERTY_NAME && depth(parser) == 1 && INPUTS.contains(parser.currentName());
                items += token == JsonToken.START_OBJECT && depth(parser) == 3 && "requests".equals(topName(parser))
                        ? 1
                        : 0;
                if (isModel(parser)) {
                    model = parser.getString();
                } else if (isVariant(parser, name)) {
                    variant = parser.getString().toLowerCase(Locale.ROOT);
                } else if (token == JsonToken.VALUE_STRING) {
                    // Strings are nearly all of a request and only their size matters, so they are skipped, not
                    // decoded.
                    int from = offset(parser) + 1;
                    token = parser.nextToken();
                    tokens += tokens(name, body, from, token == null ? body.remaining() : offset(parser));
                    continue;
                } else if (token == JsonToken.VALUE_NUMBER_INT && name.isEmpty()) {
                    // An input that is already tokens.
                    tokens++;
                } else if (token == JsonToken.VALUE_NUMBER_INT && depth(parser) <= 2 && OUTPUT_CAPS.contains(name)) {
                    cap = Math.max(0, Math.min(1e7, parser.getDoubleValue()));
                }
                token = parser.nextToken();
            }
        } catch (JacksonException malformed) {
            // The provider will say what is wrong with it; what was read so far serves.
        }
        return new Inspection(model, variant, new Demand(Math.max(1, tokens), cap), prompted, items, effects);
    }

    private static Inspection ofForm(ByteBuffer body) {
        int length = Math.min(FORM_END_BYTES, body.remaining());
        Matcher field = FORM_MODEL.matcher(ISO_8859_1.decode(body.slice(0, length)) + "\n"
                + ISO_8859_1.decode(body.slice(body.remaining() - length, length)));
        return field.find()
                ? new Inspection(field.group(1), null, new Demand(MEDIA_TOKENS, 0), true, 0, false)
                : new Inspection(null, null, new Demand(1, 0), false, 0, false);
    }

    /** Other tiers, such as OpenAI's priority, draw on the standard limits. */
    private static boolean isVariant(JsonParser parser, String name) {
        return parser.hasToken(JsonToken.VALUE_STRING)
                && depth(parser) == 1
                && ((name.equals("speed") && parser.getString().equals(FAST))
                        || ((name.equals("service_tier") || name.equals("serviceTier"))
                                && parser.getString().equalsIgnoreCase("flex")));
    }

    private static String topName(JsonParser parser) {
        TokenStreamContext top = parser.streamReadContext();
        while (top.getNestingDepth() > 1) {
            top = top.getParent();
        }
        return requireNonNullElse(top.currentName(), "");
    }

    private static boolean hasEffects(JsonParser parser, String name) {
        JsonToken token = parser.currentToken();
        int depth = depth(parser);
        if (token == JsonToken.VALUE_STRING && depth == 3 && name.equals("type")) {
            return parser.getString().startsWith("mcp");
        }
        // An image's "background" is a word, and a job's is true.
        boolean set = token == JsonToken.VALUE_TRUE || (token == JsonToken.VALUE_STRING && !name.equals("background"));
        return set && EFFECTS.contains(topName(parser));
    }

    /** For the string that starts at {@code from} and ends with the last quote before {@code next}. */
    private static double tokens(String name, ByteBuffer body, int from, int next) {
        int to = next - 1;
        while (to > from && body.get(to) != '"') {
            to--;
        }
        boolean media = to - from > LONGEST_WORD ? isMedia(body, from, to) : to > from && MEDIA_LINKS.contains(name);
        // In bytes: scripts with more bytes to a character have more tokens too.
        return media ? MEDIA_TOKENS : Math.max(0, to - from) / BYTES_PER_TOKEN;
    }

    /** Whether a long string is a URL or base64. */
    private static boolean isMedia(ByteBuffer body, int from, int to) {
        String start = new String(body.array(), body.arrayOffset() + from, LONGEST_WORD, ISO_8859_1);
        return !start.contains(" ")
                && (ENCODED.matcher(start).matches()
                        || (start.startsWith("http") && to - from < MEDIA_TOKENS * BYTES_PER_TOKEN));
    }

    /** The body with another model's name, and every other byte as it was. */
    public static byte[] withModel(ByteBuffer body, @Nullable String other) {
        int from = 0;
        int to = 0;
        try (JsonParser parser = Json.tokens(body)) {
            while (other != null && parser.nextToken() != null) {
                if (isModel(parser)) {
                    int start = offset(parser);
                    parser.finishToken();
                    from = start;
                    to = (int) parser.currentLocation().getByteOffset();
                }
            }
        } catch (JacksonException malformed) {
            // The alternative will say what is wrong with it.
        }
        byte[] name = to == 0 ? new byte[0] : Json.MAPPER.writeValueAsBytes(other);
        return ByteBuffer.allocate(body.remaining() - (to - from) + name.length)
                .put(body.slice(0, from))
                .put(name)
                .put(body.slice(to, body.remaining() - to))
                .array();
    }

    private static boolean isModel(JsonParser parser) {
        return parser.hasToken(JsonToken.VALUE_STRING) && depth(parser) == 1 && "model".equals(parser.currentName());
    }

    private static int offset(JsonParser parser) {
        return (int) parser.currentTokenLocation().getByteOffset();
    }

    private static int depth(JsonParser parser) {
        return parser.streamReadContext().getNestingDepth();
    }
}
