package dev.ratelimit.provider;

import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a request's method and path say about it, for any provider.
 *
 * @param generation whether it runs a model, embeddings included
 * @param idempotent whether a second run changes nothing
 * @param model the model that the path names, still encoded
 * @param modelAt where that name starts in the path
 */
public record Route(
        boolean generation, boolean idempotent, @Nullable String model, int modelAt) {

    private static final List<String> GENERATION = List.of(
            "/completions",
            "/completion",
            "/interactions",
            "/responses",
            "/messages",
            "/embeddings",
            "/embed",
            "/chat",
            "/generate",
            "/rerank",
            "/moderations",
            "/images/generations",
            "/audio/speech",
            "/audio/transcriptions",
            "/audio/translations",
            "/ocr",
            ":generateContent",
            ":streamGenerateContent",
            ":embedContent",
            ":batchEmbedContents",
            ":predict",
            ":rawPredict",
            ":streamRawPredict",
            "/converse",
            "/converse-stream",
            "/invoke",
            "/invoke-with-response-stream");
    /** These read their input and keep nothing, like a GET. */
    private static final List<String> READ_ONLY = List.of(
            "/embeddings",
            "/embed",
            ":embedContent",
            ":batchEmbedContents",
            "/rerank",
            "/moderations",
            "/count_tokens",
            "/count-tokens",
            ":countTokens",
            "/input_tokens",
            "/tokenize");

    /** Chat products and shops have routes like the others too. */
    private static final List<String> UNMISTAKABLE = List.of(
            "/chat/completions",
            "/v1/responses",
            "/v1/embeddings",
            "/api/chat",
            "enerateContent",
            "/converse",
            "/converse-stream");

    private static final List<String> MODEL_MARKERS = List.of("/deployments/", "/models/", "/model/");
    private static final Set<String> IDEMPOTENT = Set.of("GET", "HEAD", "OPTIONS", "PUT", "DELETE");

    public static Route of(String method, String rawPath) {
        boolean idempotent = IDEMPOTENT.contains(method)
                || (method.equals("POST") && READ_ONLY.stream().anyMatch(rawPath::endsWith));
        if (!method.equals("POST") || !generates(rawPath)) {
            return new Route(false, idempotent, null, 0);
        }
        for (String marker : MODEL_MARKERS) {
            int start = rawPath.indexOf(marker) + marker.length();
            int end = start < marker.length()
                    ? -1
                    : marker.equals("/models/") ? rawPath.lastIndexOf(':') : rawPath.indexOf('/', start);
            if (end > start) {
                return new Route(true, idempotent, rawPath.substring(start, end), start);
            }
        }
        return new Route(true, idempotent, null, 0);
    }

    /** Whether a request to a host that we know nothing of is surely for a model. */
    public static boolean looksLikeModelCall(String rawPath, HeaderView headers) {
        return UNMISTAKABLE.stream().anyMatch(rawPath::endsWith) || headers.first("anthropic-version") != null;
    }

    private static boolean generates(String path) {
        for (String suffix : GENERATION) {
            if (path.endsWith(suffix)) {
                // Adding a message to a thread, or to a chat product's channel, stores it and runs nothing.
                return !suffix.equals("/messages") || path.endsWith("/v1/messages") || path.equals("/messages");
            }
        }
        return false;
    }
}
