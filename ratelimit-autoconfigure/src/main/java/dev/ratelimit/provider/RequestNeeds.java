package dev.ratelimit.provider;

import java.nio.ByteBuffer;
import java.util.Set;
import tools.jackson.databind.JsonNode;

/**
 * What a request asks of whoever serves it.
 *
 * @param tiedToProvider whether it refers to something that only its own provider holds, or cannot be read
 */
public record RequestNeeds(boolean tiedToProvider, boolean tools, boolean attachments) {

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

    public static RequestNeeds of(ByteBuffer body) {
        JsonNode root = Json.tree(body);
        if (root == null || !root.isObject()) {
            return new RequestNeeds(true, false, false);
        }
        // A background job or a stored prompt lives at the provider that took it.
        boolean stored =
                root.path("background").asBoolean(false) || root.path("prompt").has("id");
        return new RequestNeeds(
                stored || has(root, STATE, STATE_TYPES), has(root, TOOLS, Set.of()), has(root, ATTACHMENTS, Set.of()));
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
