package dev.ratelimit.internal.provider;

import static java.util.Objects.requireNonNullElse;

import java.time.Clock;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A response's status and headers, and the moment that its absolute times are measured against. */
public final class ResponseHead {

    private static final List<String> REQUEST_IDS = List.of(
            "x-request-id",
            "request-id",
            "apim-request-id",
            "x-amzn-requestid",
            "mistral-correlation-id",
            "x-generation-id",
            "x-ds-trace-id",
            "x-debug-trace-id",
            "x-litellm-call-id",
            "x-github-request-id");
    private static final int LONGEST_ID = 80;

    private record Date(@Nullable String text, @Nullable Instant instant) {}

    private static volatile Date latest = new Date(null, null);

    private final int status;
    private final HeaderView headers;
    private final Clock clock;
    private @Nullable Instant date;

    public ResponseHead(int status, HeaderView headers, Clock clock) {
        this.status = status;
        this.headers = headers;
        this.clock = clock;
    }

    /** The same response with the headers that its body relays. */
    ResponseHead with(Map<String, String> relayed) {
        ResponseHead other = new ResponseHead(status, HeaderView.ofSingle(relayed), clock);
        other.date = date();
        return other;
    }

    /** A cache's answer reports the limits of some earlier request. */
    boolean isCached() {
        return requireNonNullElse(Values.number(headers.first("age")), 0.0) > 0;
    }

    @Nullable
    Integer statedSlots() {
        String policy = headers.first("ratelimit-policy");
        return policy == null ? null : IetfFields.slots(policy);
    }

    /** The name of the quota that this route draws on, where an API has several; empty for its main one. */
    public String partition() {
        String resource = headers.first("x-ratelimit-resource");
        String state = headers.first("ratelimit");
        return resource != null
                ? resource.equals("core") ? "" : resource
                : state == null ? "" : IetfFields.partition(state);
    }

    int status() {
        return status;
    }

    HeaderView headers() {
        return headers;
    }

    /** The response's {@code Date}; the local clock only without one. */
    Instant date() {
        if (date == null) {
            Instant stated = parsed(headers.first("date"));
            date = stated != null ? stated : clock.instant();
        }
        return date;
    }

    /** Parsing one costs more than reading all limit headers, and the answers of one second share it. */
    private static @Nullable Instant parsed(@Nullable String text) {
        Date known = latest;
        if (!Objects.equals(known.text, text)) {
            known = new Date(text, Values.instant(text));
            latest = known;
        }
        return known.instant;
    }

    /** The {@code Date} alone, which tells where the provider's clock minutes begin. */
    @Nullable
    Instant statedDate() {
        return headers.first("date") == null ? null : date();
    }

    double toClockMinute() {
        return 60 - Math.floorMod(date().toEpochMilli(), 60_000) / 1000.0;
    }

    /** Seconds that the headers ask to wait: a positive {@code retry-after-ms}, else {@code Retry-After}. */
    @Nullable
    Double hint() {
        Double millis = hintInMillis();
        if (millis != null) {
            return millis;
        }
        String text = headers.first("retry-after");
        Double seconds = Values.number(text);
        Instant instant = seconds == null ? Values.instant(text) : null;
        return Values.hint(instant != null ? (Double) Values.secondsBetween(date(), instant) : seconds);
    }

    @Nullable
    Double hintInMillis() {
        return millis("retry-after-ms");
    }

    /** Like {@link #hint}, for a status call: there a success may also say when to ask again. */
    public @Nullable Double pollHint() {
        Double millis = millis("openai-poll-after-ms");
        return millis != null ? millis : hint();
    }

    private @Nullable Double millis(String header) {
        Double millis = Values.number(headers.first(header));
        return millis == null ? null : Values.hint(millis / 1000);
    }

    @Nullable
    String requestId() {
        for (String name : REQUEST_IDS) {
            String id = headers.first(name);
            if (id != null && isToken(id, LONGEST_ID)) {
                return id;
            }
        }
        return null;
    }

    /** Whether a provider's text is plain and short enough to keep. */
    static boolean isToken(String text, int longest) {
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            if (!(c < 128 && (Character.isLetterOrDigit(c) || c == '_' || c == '-' || c == '.' || c == ':'))) {
                return false;
            }
        }
        return !text.isEmpty() && text.length() <= longest;
    }
}
