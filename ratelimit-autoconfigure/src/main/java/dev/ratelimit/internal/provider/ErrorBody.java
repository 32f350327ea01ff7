package dev.ratelimit.internal.provider;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.time.DateTimeException;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.GZIPInputStream;
import java.util.zip.InflaterInputStream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** The markers and prose of an error, whatever envelope they came in. */
final class ErrorBody {

    static final int LONGEST = 64 * 1024;

    private static final int LONGEST_PROSE = 4096;
    private static final int MOST_CODES = 32;
    private static final int DEEPEST = 6;
    /** From the most specific to the least. */
    private static final List<String> CODE_FIELDS =
            List.of("error_code", "reason", "error_type", "limit_source", "code", "type", "status");

    private static final List<String> PROSE_FIELDS = List.of("message", "Message", "detail", "title", "raw", "error");
    private static final Pattern PROSE_HINT = Pattern.compile(
            "(?:(?:again|retry)(?: \\w{1,10})?? (?:in|after)|wait) (\\d[\\d.hms]{0,30}[hms]\\b|[\\d.]{1,20} [a-z]{1,12})");

    /** A header inside an upstream's error, which a gateway has passed on as text. */
    private static final Pattern PROSE_HEADER =
            Pattern.compile("(x-ratelimit-[\\w-]{1,40})\\\\?[\"']: ?\\\\?[\"']?([\\w.]{1,40})");

    /** A date and time that a limit ends at, and their zone if they have one. */
    private static final Pattern PROSE_RESET = Pattern.compile(
            "(?:reset|again|regain|resume|until|renew)[a-z :]{0,24}(\\d{4}-\\d\\d-\\d\\d)(?:t| | at )(\\d\\d:\\d\\d(?::\\d\\d)?)(?:\\.\\d+)? ?(?:(?:utc|gmt)?([+-]\\d\\d?(?::?\\d\\d)?)|(z|utc|gmt)\\b)?");

    private static final int MOST_HEADERS = 48;

    /** Limit headers that the body relays. */
    final Map<String, String> headers = new HashMap<>();

    final List<String> codes = new ArrayList<>();
    final List<JsonNode> violations = new ArrayList<>();
    /** In lower case. */
    String prose = "";

    boolean json;
    /** The start of a body that is not JSON, in lower case. */
    String text = "";

    @Nullable
    Integer status;

    @Nullable
    Double hint;

    static ErrorBody of(byte[] bytes, int length, @Nullable String encoding) {
        byte[] decoded =
                decode(bytes, length, encoding == null ? "" : encoding.strip().toLowerCase(Locale.ROOT));
        JsonNode root = Json.tree(ByteBuffer.wrap(decoded));
        if (root != null && root.isContainer()) {
            return of(root);
        }
        ErrorBody body = new ErrorBody();
        body.text = new String(decoded, 0, Math.min(decoded.length, LONGEST_PROSE), UTF_8)
                .strip()
                .toLowerCase(Locale.ROOT);
        // Markup and cut-off JSON are not read as prose: stray words in them mislead.
        if (!body.text.isEmpty() && "<{[".indexOf(body.text.charAt(0)) < 0) {
            body.say(body.text);
        }
        return body;
    }

    static ErrorBody of(JsonNode root) {
        ErrorBody body = new ErrorBody();
        body.json = true;
        if (root.isString()) {
            body.say(root.asString());
        }
        body.collect(root, 0);
        return body;
    }

    private static byte[] decode(byte[] bytes, int length, String encoding) {
        InputStream raw = new ByteArrayInputStream(bytes, 0, length);
        try (InputStream in = switch (encoding) {
            case "gzip", "x-gzip" -> new GZIPInputStream(raw);
            case "deflate" -> new InflaterInputStream(raw);
            case "br" -> new org.brotli.dec.BrotliInputStream(raw);
            default -> raw;
        }) {
            return in.readNBytes(LONGEST);
        } catch (IOException | RuntimeException undecodable) {
            return new byte[0];
        }
    }

    private void collect(JsonNode node, int depth) {
        if (depth > DEEPEST) {
            return;
        }
        PROSE_FIELDS.forEach(
                field -> say(node.path(field).isString() ? node.path(field).asString() : ""));
        node.path("headers").properties().forEach(header -> header(header.getKey(), Json.text(header.getValue())));
        if (node.has("quotaId")) {
            violations.add(node);
        }
        offer(Durations.withUnits(Json.text(node.path("retryDelay"))));
        for (String field : List.of("retry_after", "retryAfter", "Retry-After", "retry_after_seconds")) {
            offer(Values.number(Json.text(node.path(field))));
        }
        if (node.path("cloudflare_error").isBoolean()) {
            text = "cloudflare";
        }
        // A validation error repeats the request under "input".
        JsonNode echo = node.get("input");
        for (JsonNode child : node) {
            if (child.isContainer() && !child.equals(echo)) {
                collect(child, depth + 1);
            }
        }
        // After the children, whose codes are the more specific.
        CODE_FIELDS.forEach(field -> code(Json.text(node.path(field))));
        code(Json.text(node.path("status_code")));
    }

    void code(String code) {
        if (code.isEmpty() || code.equals("error") || code.length() > 200 || codes.size() == MOST_CODES) {
            return;
        }
        Double number = Values.number(code);
        if (number != null && number >= 400 && number < 600 && status == null) {
            status = number.intValue();
        }
        // A problem type is a URI whose fragment is the code.
        codes.add(code.substring(code.indexOf('#') + 1));
    }

    private void say(String words) {
        if (words.isEmpty() || prose.length() >= LONGEST_PROSE) {
            return;
        }
        String lower = words.substring(0, Math.min(words.length(), LONGEST_PROSE))
                .toLowerCase(Locale.ROOT)
                .replace('\n', ' ')
                .replace('\r', ' ');
        prose = prose.isEmpty() ? lower : prose + "\n" + lower;
        PROSE_HEADER.matcher(lower).results().forEach(header -> header(header.group(1), header.group(2)));
        Matcher stated = PROSE_HINT.matcher(lower);
        while (stated.find()) {
            offer(Durations.withUnits(stated.group(1)));
        }
    }

    private void header(String name, String value) {
        if (headers.size() < MOST_HEADERS) {
            headers.put(name.toLowerCase(Locale.ROOT), value);
        }
    }

    /** A time of reset in the text, as seconds from the response. One without a zone is read as UTC. */
    record Reset(double seconds, boolean zoned) {}

    @Nullable
    Reset reset(Instant date) {
        Matcher stated = PROSE_RESET.matcher(prose);
        if (!stated.find()) {
            return null;
        }
        try {
            Instant at = LocalDateTime.parse(stated.group(1) + "T" + stated.group(2))
                    .toInstant(ZoneOffset.of(requireNonNullElse(stated.group(3), "Z")));
            return new Reset(Values.secondsBetween(date, at), stated.group(3) != null || stated.group(4) != null);
        } catch (DateTimeException malformed) {
            return null;
        }
    }

    private void offer(@Nullable Double seconds) {
        Double valid = Values.hint(seconds);
        if (valid != null && (hint == null || valid > hint)) {
            hint = valid;
        }
    }
}
