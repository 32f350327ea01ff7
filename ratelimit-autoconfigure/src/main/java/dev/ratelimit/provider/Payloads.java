package dev.ratelimit.provider;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.ratelimit.budget.Usage;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.MissingNode;

/** Reads usage, errors and the presence of output from one JSON answer or stream event. */
final class Payloads {

    private static final Set<String> OPENING_TYPES = Set.of(
            "message_start",
            "message-start",
            "content-start",
            "response.created",
            "response.queued",
            "response.in_progress");
    /** Events that open a block, and the field that describes the block. */
    private static final Map<String, String> BLOCK_STARTS = Map.of(
            "content_block_start",
            "content_block",
            "response.output_item.added",
            "item",
            "response.content_part.added",
            "part");

    private static final Set<String> EMPTY_BLOCKS = Set.of("text", "thinking", "message", "reasoning", "output_text");

    private long input;
    private long cachedWithin;
    private long cachedApart;
    private long cacheWrites;
    private long output;
    private long thoughts;
    private boolean found;

    @Nullable
    Usage usage() {
        return found
                ? new Usage(
                        Math.max(0, input - cachedWithin) + cacheWrites, cachedWithin + cachedApart, output + thoughts)
                : null;
    }

    /**
     * Notes the usage in a payload. A quote inside a JSON string is escaped, so a search for a quoted key finds
     * keys only, and nothing but the usage itself needs parsing.
     *
     * @param text the payload's bytes as ISO-8859-1, so that its indexes are theirs
     */
    void noteUsage(String text, byte[] bytes, int offset) {
        int object = -1;
        for (int key = text.indexOf("\"usage"); key >= 0; key = text.indexOf("\"usage", key + 1)) {
            int end = text.startsWith("\"", key + 6) ? key + 7 : text.startsWith("Metadata\"", key + 6) ? key + 15 : -1;
            int value = end < 0 ? -1 : valueAfter(text, end);
            object = value >= 0 && text.charAt(value) == '{' ? value : object;
        }
        if (object >= 0) {
            readCounts(bytes, offset + object, text.length() - object);
        } else if (text.contains("eval_count\"")) {
            // Ollama's counts stand bare at the end of its last object.
            int key = text.contains("\"prompt_eval_count\"")
                    ? text.lastIndexOf("\"prompt_eval_count\"")
                    : text.lastIndexOf("\"eval_count\"");
            byte[] rest = ("{" + text.substring(Math.max(0, key))).getBytes(ISO_8859_1);
            readCounts(rest, 0, rest.length);
        }
    }

    /** Where the value starts after a key that ends here; -1 if this is no key. */
    private static int valueAfter(String text, int keyEnd) {
        boolean colon = false;
        for (int i = keyEnd; i < text.length(); i++) {
            char c = text.charAt(i);
            if (c == ':' && !colon) {
                colon = true;
            } else if (c > ' ') {
                return colon ? i : -1;
            }
        }
        return -1;
    }

    private void readCounts(byte[] bytes, int offset, int length) {
        try (JsonParser parser = Json.tokens(bytes, offset, length)) {
            int depth = 0;
            do {
                JsonToken token = parser.nextToken();
                if (token == null) {
                    return;
                }
                if (token == JsonToken.START_ARRAY) {
                    parser.skipChildren();
                } else if (token.isNumeric() && parser.currentName() != null) {
                    count(parser.currentName(), (long) Math.max(0, Math.min(1e12, parser.getDoubleValue())));
                } else {
                    depth += token == JsonToken.START_OBJECT ? 1 : token == JsonToken.END_OBJECT ? -1 : 0;
                }
            } while (depth > 0);
        } catch (JacksonException malformed) {
            // The counts before the fault still stand.
        }
    }

    /** Streams repeat their counts cumulatively, so the largest is the final one. */
    void count(String name, long value) {
        switch (name) {
            case "prompt_tokens", "input_tokens", "promptTokenCount", "inputTokens", "prompt_eval_count" ->
                input = Math.max(input, value);
            case "completion_tokens", "output_tokens", "candidatesTokenCount", "outputTokens", "eval_count" ->
                output = Math.max(output, value);
            case "cached_tokens", "prompt_cache_hit_tokens", "cachedContentTokenCount" ->
                cachedWithin = Math.max(cachedWithin, value);
            case "cache_read_input_tokens", "cacheReadInputTokens" -> cachedApart = Math.max(cachedApart, value);
            case "cache_creation_input_tokens", "cacheWriteInputTokens" -> cacheWrites = Math.max(cacheWrites, value);
            case "thoughtsTokenCount" -> thoughts = Math.max(thoughts, value);
            default -> {
                return;
            }
        }
        found = true;
    }

    /** The payload's own error. One that is merely quoted inside it, as in a tool's result, is none. */
    static @Nullable JsonNode error(String text, byte[] bytes, int offset) {
        if (!text.contains("\"error\"")) {
            return null;
        }
        try (JsonParser parser = Json.MAPPER.createParser(bytes, offset, text.length())) {
            JsonToken first = parser.nextToken();
            JsonNode error = (first == JsonToken.START_ARRAY ? parser.nextToken() : first) == JsonToken.START_OBJECT
                    ? error(parser)
                    : null;
            return error != null && error.isMissingNode() ? Json.tree(bytes, offset, text.length()) : error;
        } catch (JacksonException malformed) {
            return null;
        }
    }

    /** A missing node stands for an object that is an error as a whole. */
    private static @Nullable JsonNode error(JsonParser parser) {
        JsonNode flat = null;
        for (String name = parser.nextName(); name != null; name = parser.nextName()) {
            JsonToken value = parser.nextToken();
            if (name.equals("error") && (value == JsonToken.START_OBJECT || value == JsonToken.VALUE_STRING)) {
                JsonNode error = parser.readValueAsTree();
                if (!isBlank(error)) {
                    return error;
                }
            } else if (name.equals("response") && value == JsonToken.START_OBJECT) {
                return error(parser);
            } else if ((name.equals("type") || name.equals("object"))
                    && value == JsonToken.VALUE_STRING
                    && parser.getString().equals("error")) {
                flat = MissingNode.getInstance();
            } else {
                parser.skipChildren();
            }
        }
        return flat;
    }

    /** Whether an event only announces an answer. Anything unfamiliar counts as output, so it is never held. */
    static boolean isOpening(byte[] bytes, int offset, int length) {
        JsonNode event = Json.tree(bytes, offset, length);
        if (event == null) {
            return false;
        }
        String type = Json.text(event.path("type"));
        if (BLOCK_STARTS.containsKey(type)) {
            JsonNode block = event.path(BLOCK_STARTS.get(type));
            return EMPTY_BLOCKS.contains(Json.text(block.path("type")))
                    && Stream.of("text", "thinking", "content").allMatch(field -> isBlank(block.path(field)));
        }
        JsonNode choices = event.path("choices");
        return OPENING_TYPES.contains(type)
                || (choices.isArray() && choices.valueStream().allMatch(Payloads::isEmptyChoice));
    }

    private static boolean isEmptyChoice(JsonNode choice) {
        return isBlank(choice.path("finish_reason"))
                && isBlank(choice.path("text"))
                && isBlank(choice.path("message"))
                && choice.path("delta")
                        .propertyStream()
                        .allMatch(field -> field.getKey().equals("role") || isBlank(field.getValue()));
    }

    private static boolean isBlank(JsonNode node) {
        return node.isContainer() ? node.isEmpty() : Json.text(node).isEmpty();
    }
}
