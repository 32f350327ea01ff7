package dev.ratelimit.testkit;

import java.time.Duration;
import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;

/**
 * A response that is given in place of the real one.
 *
 * @param status 0 resets the connection after the request has been read
 */
public record Fault(int status, Map<String, String> headers, String body) {

    public static Fault of(int status, String body) {
        return new Fault(status, Map.of("Content-Type", "application/json"), body);
    }

    static String error(String type, String code, String message) {
        return "{\"type\":\"error\",\"error\":{\"type\":\"" + type + "\",\"code\":\"" + code
                + "\",\"param\":null,\"message\":\"" + message + "\"}}";
    }

    public static Fault rateLimited(Duration retryAfter) {
        return of(429, error("rate_limit_error", "rate_limit_exceeded", "Slow down."))
                .withHeader("retry-after-ms", Long.toString(retryAfter.toMillis()));
    }

    public static Fault overloaded() {
        return of(503, error("overloaded_error", "server_is_overloaded", "Overloaded."));
    }

    public static Fault serverError() {
        return of(500, error("api_error", "server_error", "Something broke."));
    }

    public static Fault noCredit() {
        return of(429, error("insufficient_quota", "credit_balance_exhausted", "The balance is empty."));
    }

    public static Fault connectionReset() {
        return of(0, "");
    }

    /** A 200 whose stream fails before any output. */
    public static Fault overloadedStream() {
        return of(200, "event: error\ndata: " + overloaded().body + "\n\n")
                .withHeader("Content-Type", "text/event-stream");
    }

    public Fault withHeader(String name, String value) {
        Map<String, String> more = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        more.putAll(headers);
        more.put(name, value);
        return new Fault(status, Collections.unmodifiableMap(more), body);
    }
}
