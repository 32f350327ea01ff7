package dev.ratelimit.bedrock;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.RateLimitException;
import dev.ratelimit.Reply;
import dev.ratelimit.internal.call.SyntheticRefusal;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import software.amazon.awssdk.awscore.AwsResponse;
import software.amazon.awssdk.awscore.exception.AwsErrorDetails;
import software.amazon.awssdk.awscore.exception.AwsServiceException;
import software.amazon.awssdk.http.SdkHttpResponse;
import software.amazon.awssdk.services.bedrockruntime.model.ContentBlockDeltaEvent;
import software.amazon.awssdk.services.bedrockruntime.model.ConverseResponse;
import software.amazon.awssdk.services.bedrockruntime.model.ConverseStreamMetadataEvent;
import software.amazon.awssdk.services.bedrockruntime.model.PayloadPart;
import software.amazon.awssdk.services.bedrockruntime.model.ThrottlingException;
import software.amazon.awssdk.services.bedrockruntime.model.TokenUsage;
import tools.jackson.databind.json.JsonMapper;

/** Puts the SDK's results and exceptions back into HTTP's terms. */
final class BedrockReplies {

    private static final JsonMapper JSON = new JsonMapper();

    private BedrockReplies() {}

    static Reply of(AwsResponse response) {
        return new Reply(
                200,
                headers(response.sdkHttpResponse()),
                response instanceof ConverseResponse converse ? usage(converse.usage()) : "");
    }

    /** Null if no answer came. */
    static @Nullable Reply ofFailure(Throwable failure) {
        if (!(failure instanceof AwsServiceException error) || error.awsErrorDetails() == null) {
            return null;
        }
        AwsErrorDetails details = error.awsErrorDetails();
        // The SDK has corrected its clock by now, so another attempt will do. An error inside a stream has no status.
        int status = error.isClockSkewException()
                ? 408
                : error.statusCode() >= 300 ? error.statusCode() : error.isThrottlingException() ? 429 : 500;
        String body = details.rawResponse() != null && details.errorMessage() == null
                ? new String(details.rawResponse().asByteArrayUnsafe(), UTF_8)
                : JSON.writeValueAsString(JSON.createObjectNode()
                        .set(
                                "error",
                                JSON.createObjectNode()
                                        .put("code", details.errorCode())
                                        .put("message", details.errorMessage())));
        return new Reply(status, headers(details.sdkHttpResponse()), body);
    }

    /** An event of a stream as a line of JSON. */
    static byte[] line(Object event) {
        String json = event instanceof ConverseStreamMetadataEvent metadata
                ? usage(metadata.usage())
                : event instanceof ContentBlockDeltaEvent more
                                && more.delta() != null
                                && more.delta().text() != null
                        ? "{\"text\":" + JSON.writeValueAsString(more.delta().text()) + "}"
                        : event instanceof PayloadPart part && part.bytes() != null
                                ? new String(part.bytes().asByteArrayUnsafe(), UTF_8)
                                : "{}";
        return (json + "\n").getBytes(UTF_8);
    }

    private static String usage(@Nullable TokenUsage usage) {
        return usage == null
                ? "{}"
                : "{\"usage\":{\"inputTokens\":" + usage.inputTokens() + ",\"outputTokens\":" + usage.outputTokens()
                        + ",\"cacheReadInputTokens\":" + usage.cacheReadInputTokens() + ",\"cacheWriteInputTokens\":"
                        + usage.cacheWriteInputTokens() + "}}";
    }

    private static Map<String, String> headers(@Nullable SdkHttpResponse response) {
        Map<String, String> headers = new HashMap<>();
        if (response != null) {
            response.forEachHeader(
                    (name, values) -> values.stream().findFirst().ifPresent(value -> headers.put(name, value)));
        }
        headers.keySet().removeIf("content-encoding"::equalsIgnoreCase);
        return headers;
    }

    static ThrottlingException throttling(RateLimitException refused) {
        return ThrottlingException.builder()
                .message(refused.getMessage())
                .cause(refused)
                .statusCode(SyntheticRefusal.STATUS)
                .awsErrorDetails(AwsErrorDetails.builder()
                        .errorCode("ThrottlingException")
                        .errorMessage(refused.getMessage())
                        .serviceName("BedrockRuntime")
                        .build())
                .build();
    }
}
