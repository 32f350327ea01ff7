package dev.ratelimit.internal.provider;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/**
 * What a request asks of whoever serves it.
 *
 * @param tiedToProvider whether it refers to something that only its own provider holds, will leave such a thing for later calls, or cannot be read
 * @param promptPrefix a hash of how its prompt begins, if that is long enough for a provider to cache
 */
public record RequestNeeds(
        boolean tiedToProvider,
        boolean tools,
        boolean attachments,

        @Nullable Integer promptPrefix) {

    /** About the 1,024 tokens that providers cache at the least. */
    private static final int PREFIX_CHARACTERS = 4096;

    /** In the order in which models read them. */
    private static final List<String> PROMPT =
            List.of("tools", "system", "instructions", "systemInstruction", "messages", "contents");

    private static final Set<String> STATE = Set.of(
            "previous_response_id",
            "previous_interaction_id",
            "conversation",
            "conversation_id",
            "container",
            "file_id",
            "file_ids",
            "fileUri",
            "file_uri",
            "vector_store_ids",
            "cachedContent",
            "cached_content",
            "signature",
            "thoughtSignature",
            "thought_signature",
            "encrypted_content",
            "redactedContent",
            "s3Location",
            "data_sources",
            "guardrailConfig");
    private static final Set<String> STATE_TYPES =
            Set.of("item_reference", "redacted_thinking", "reasoning", "reasoning.encrypted");
    private static final Set<String> TOOLS = Set.of("tools", "functions", "toolConfig", "tool_calls", "mcp_servers");
    private static final Set<String> ATTACHMENTS = Set.of(
            "image_url",
            "input_audio",
            "file_data",
            "file_url",
            "inlineData",
            "inline_data",
            "images",
            "image",
            "document",
            "video",
            "video_url",
            "audio_url",
            "source");
    /** The user's own schemas and arguments, where any name may appear. */
    private static final Set<String> FREE_FORM =
            Set.of("parameters", "input_schema", "schema", "responseSchema", "args", "metadata");

    public static RequestNeeds of(String path, ByteBuffer body) {
        JsonNode root = Json.tree(body);
        if (root == null || !root.isObject()) {
            return new RequestNeeds(true, false, false, null);
        }
        // A background job or a stored prompt lives at the provider that took it.
        boolean stored =
                root.path("background").asBoolean(false) || root.path("prompt").has("id");
        return new RequestNeeds(
                stored || leavesState(path, root) || has(root, STATE, STATE_TYPES),
                has(root, TOOLS, Set.of()),
                has(root, ATTACHMENTS, Set.of()),
                prefix(root));
    }

    /** Whether its answer is stored, or holds sealed reasoning. A follow-up that refers to either works only where it was made. */
    private static boolean leavesState(String path, JsonNode root) {
        boolean storesByDefault = path.endsWith("/responses") || path.endsWith("/interactions");
        boolean seals = storesByDefault || path.endsWith("enerateContent") || path.contains("/v1beta/openai/");
        boolean thinks = root.path("thinking").isObject()
                && !Json.text(root.path("thinking").path("type")).equals("disabled");
        boolean hasTools = !root.path("tools").isEmpty();
        return root.path("store").asBoolean(storesByDefault)
                || (thinks && path.endsWith("/messages"))
                || root.path("include")
                        .valueStream()
                        .anyMatch(part -> Json.text(part).contains("encrypted"))
                || (!root.path("reasoning").isEmpty() && (seals || hasTools))
                || (seals && hasTools);
    }

    private static @Nullable Integer prefix(JsonNode root) {
        StringBuilder start = new StringBuilder();
        PROMPT.forEach(field -> append(start, root.path(field)));
        return start.length() < PREFIX_CHARACTERS ? null : start.toString().hashCode();
    }

    private static void append(StringBuilder start, JsonNode node) {
        String text = Json.text(node);
        start.append(text, 0, Math.min(text.length(), PREFIX_CHARACTERS - start.length()));
        node.valueStream()
                .takeWhile(child -> start.length() < PREFIX_CHARACTERS)
                .forEach(child -> append(start, child));
    }

    private static boolean has(JsonNode node, Set<String> fields, Set<String> types) {
        if (node.isArray()) {
            return node.valueStream().anyMatch(item -> has(item, fields, types));
        }
        return types.contains(Json.text(node.path("type")))
                || node.propertyStream().anyMatch(field -> {
                    JsonNode value = field.getValue();
                    boolean present = !value.isNull() && !(value.isContainer() && value.isEmpty());
                    return (present && fields.contains(field.getKey()))
                            || (!FREE_FORM.contains(field.getKey()) && has(value, fields, types));
                });
    }
}
