package dev.ratelimit.internal.provider;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.internal.budget.Usage;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.TokenStreamContext;
import tools.jackson.databind.JsonNode;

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

    /** Fields that only the last events of a stream have set. */
    private static final Set<String> FINISH_REASONS =
            Set.of("finish_reason", "finishReason", "blockReason", "stop_reason", "done_reason");

    private static final Set<String> CLOSING_TYPES =
            Set.of("message_stop", "message-end", "response.completed", "response.incomplete", "response.failed");

    /** Fields that hold what a model has written, in any provider's answers and events. */
    private static final Set<String> TEXT = Set.of(
            "content",
            "text",
            "delta",
            "response",
            "thinking",
            "reasoning",
            "reasoning_content",
            "arguments",
            "partial_json",
            "completion",
            "generation");

    private boolean counting;
    private long textBytes;
    private long input;
    private long cachedWithin;
    private long cachedApart;
    private long cacheWrites;
    private long output;
    private long thoughts;
    private double promptSeconds;
    private double answerSeconds;
    private boolean found;
    private boolean answers;
    private boolean begun;
    private boolean finished;

    @Nullable
    Usage usage() {
        return found
                ? new Usage(
                        Math.max(0, input - cachedWithin) + cacheWrites,
                        cachedWithin + cachedApart,
                        output + thoughts,
                        promptSeconds + answerSeconds)
                : null;
    }

    /** Notes the usage among the tokens that the parser has ready. True if they may belong to an error. */
    boolean scan(JsonParser parser) {
        boolean suspect = false;
        boolean repeats = false;
        for (JsonToken token = parser.nextToken();
                token != null && token != JsonToken.NOT_AVAILABLE;
                token = parser.nextToken()) {
            TokenStreamContext place = parser.streamReadContext();
            String name = place.currentName();
            if (token == JsonToken.PROPERTY_NAME) {
                suspect |= "error".equals(name);
                begun |= place.getNestingDepth() == 1
                        && ("choices".equals(name) || "candidates".equals(name) || "done".equals(name));
                answers |= place.getNestingDepth() == 2
                        && place.getParent().inArray()
                        && !suspect
                        && place.getCurrentIndex() == 0;
            } else if (token.isNumeric() && name != null && isUsage(place)) {
                count(name, (long) Math.max(0, Math.min(1e12, parser.getDoubleValue())));
            } else if (token == JsonToken.VALUE_STRING
                    && place.getNestingDepth() <= 2
                    && ("type".equals(name) || "object".equals(name))) {
                suspect |= parser.getString().equals("error");
                begun |= OPENING_TYPES.contains(parser.getString());
                finished |= CLOSING_TYPES.contains(parser.getString());
                // OpenAI's Responses API ends each part with an event that holds all of its text again.
                repeats |= parser.getString().endsWith(".done") || CLOSING_TYPES.contains(parser.getString());
            } else if (counting && token == JsonToken.VALUE_STRING && name != null && TEXT.contains(name)) {
                textBytes += repeats ? 0 : parser.getString().getBytes(UTF_8).length;
            } else if (name != null) {
                finished |= token == JsonToken.VALUE_STRING
                        ? FINISH_REASONS.contains(name)
                        : token == JsonToken.VALUE_TRUE && name.equals("done");
            }
        }
        return suspect;
    }

    void finish() {
        finished = true;
    }

    void countText() {
        counting = true;
    }

    long textBytes() {
        return textBytes;
    }

    boolean isUnfinished() {
        return begun && !finished;
    }

    /** Whether the payload is an array of answers, which is a stream, and not one that only wraps an error. */
    boolean isArrayOfAnswers() {
        return answers;
    }

    /** Ollama's counts stand bare in its last object. */
    private static boolean isUsage(TokenStreamContext place) {
        boolean usage = place.getNestingDepth() == 1;
        for (TokenStreamContext outer = place.getParent(); !usage && outer != null; outer = outer.getParent()) {
            usage = "usage".equals(outer.currentName())
                    || "usageMetadata".equals(outer.currentName())
                    || "timings".equals(outer.currentName());
        }
        return usage;
    }

    /** Streams repeat their counts cumulatively, so the largest is the final one. */
    private void count(String name, long value) {
        switch (name) {
            case "prompt_tokens",
                    "input_tokens",
                    "promptTokenCount",
                    "inputTokens",
                    "total_input_tokens",
                    "prompt_eval_count",
                    "tokens_evaluated" -> input = Math.max(input, value);
            case "completion_tokens",
                    "output_tokens",
                    "candidatesTokenCount",
                    "outputTokens",
                    "total_output_tokens",
                    "eval_count",
                    "tokens_predicted" -> output = Math.max(output, value);
            case "cached_tokens", "prompt_cache_hit_tokens", "cachedContentTokenCount", "total_cached_tokens" ->
                cachedWithin = Math.max(cachedWithin, value);
            case "cache_read_input_tokens", "cacheReadInputTokens" -> cachedApart = Math.max(cachedApart, value);
            case "cache_creation_input_tokens", "cacheWriteInputTokens" -> cacheWrites = Math.max(cacheWrites, value);
            case "thoughtsTokenCount", "total_thought_tokens" -> thoughts = Math.max(thoughts, value);
            default -> {
                time(name, value);
                return;
            }
        }
        found = true;
    }

    /** llama.cpp reports milliseconds, and Ollama nanoseconds. */
    private void time(String name, long value) {
        switch (name) {
            case "prompt_ms" -> promptSeconds = value / 1e3;
            case "predicted_ms" -> answerSeconds = value / 1e3;
            case "prompt_eval_duration" -> promptSeconds = value / 1e9;
            case "eval_duration" -> answerSeconds = value / 1e9;
            default -> {}
        }
    }

    /** The payload's own error. One that is merely quoted inside it, as in a tool's result, is none. */
    static @Nullable JsonNode error(JsonNode payload) {
        JsonNode root = payload.isArray() ? payload.path(0) : payload;
        JsonNode error =
                root.path("response").isObject() ? root.path("response").path("error") : root.path("error");
        if ((error.isObject() || error.isString()) && !isBlank(error)) {
            return error;
        }
        return Json.text(root.path("type")).equals("error")
                        || Json.text(root.path("object")).equals("error")
                ? root
                : null;
    }

    /** Whether an event only announces an answer. Anything unfamiliar counts as output, so it is never held. */
    static boolean isOpening(JsonNode event) {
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
