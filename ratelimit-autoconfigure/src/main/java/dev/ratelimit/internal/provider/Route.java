package dev.ratelimit.internal.provider;

import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a request's method and path say about it, for any provider.
 *
 * @param generation whether it is the path of a call to a model, embeddings included. Other APIs have such paths too
 * @param chat whether that model answers in text
 * @param readOnly whether, at a provider of models, it only reads its input
 * @param model the model that the path names, still encoded
 * @param modelAt where that name starts in the path
 */
public record Route(
        boolean generation,
        boolean chat,
        boolean readOnly,
        @Nullable String model,
        int modelAt) {

    private static final List<String> CHAT = List.of(
            "/completions",
            "/completion",
            "/interactions",
            "/responses",
            "/messages",
            "/chat",
            "/generate",
            ":generateContent",
            ":streamGenerateContent",
            "/converse",
            "/converse-stream");

    private static final List<String> OTHER_MODELS = List.of(
            "/embeddings",
            "/embed",
            "/rerank",
            "/moderations",
            "/images/generations",
            "/audio/speech",
            "/audio/transcriptions",
            "/audio/translations",
            "/ocr",
            ":embedContent",
            ":batchEmbedContents",
            ":predict",
            ":rawPredict",
            ":streamRawPredict",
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
        boolean post = method.equals("POST");
        boolean readOnly = post && endsWithAny(rawPath, READ_ONLY);
        // Adding a message to a thread, or to a chat product's channel, stores it and runs nothing.
        boolean stores =
                rawPath.endsWith("/messages") && !rawPath.endsWith("/v1/messages") && !rawPath.equals("/messages");
        boolean chat = post && !stores && endsWithAny(rawPath, CHAT);
        if (!chat && !(post && endsWithAny(rawPath, OTHER_MODELS))) {
            return new Route(false, false, readOnly, null, 0);
        }
        for (String marker : MODEL_MARKERS) {
            int start = rawPath.indexOf(marker) + marker.length();
            int end = start < marker.length()
                    ? -1
                    : marker.equals("/models/") ? rawPath.lastIndexOf(':') : rawPath.indexOf('/', start);
            if (end > start) {
                return new Route(true, chat, readOnly, rawPath.substring(start, end), start);
            }
        }
        return new Route(true, chat, readOnly, null, 0);
    }

    /** Whether a request to a host that we know nothing of is surely for a model. */
    public static boolean looksLikeModelCall(String rawPath, HeaderView headers) {
        return endsWithAny(rawPath, UNMISTAKABLE) || headers.first("anthropic-version") != null;
    }

    public static boolean isIdempotent(String method) {
        return IDEMPOTENT.contains(method);
    }

    private static boolean endsWithAny(String path, List<String> suffixes) {
        for (String suffix : suffixes) {
            if (path.endsWith(suffix)) {
                return true;
            }
        }
        return false;
    }
}
