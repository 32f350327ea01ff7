package dev.ratelimit;

import java.util.Map;

/**
 * What came back from a call made through {@link RateLimits}, in HTTP's terms.
 *
 * @param status the nearest HTTP status: 429 for throttling, 503 for overload
 * @param headers limit headers and {@code Retry-After}, if there are any
 * @param body the error as JSON or plain text, or a success's usage as JSON
 */
public record Reply(int status, Map<String, String> headers, String body) {

    /** A success with no usage to report. */
    public static Reply success() {
        return new Reply(200, Map.of(), "");
    }

    /** A success with its usage. */
    public static Reply success(long inputTokens, long outputTokens) {
        return new Reply(
                200,
                Map.of(),
                "{\"usage\":{\"input_tokens\":" + inputTokens + ",\"output_tokens\":" + outputTokens + "}}");
    }

    /** An error, classified by its status and its message. */
    public static Reply error(int status, String message) {
        return new Reply(status, Map.of(), message);
    }

    @Override
    public String toString() {
        return "Reply[" + status + "]";
    }
}
