package dev.ratelimit.internal.provider;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.budget.Reading;
import dev.ratelimit.internal.budget.Usage;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.async.ByteArrayFeeder;
import tools.jackson.databind.JsonNode;

/**
 * Watches a response's body go by, in pieces of any size, and keeps a bounded part of it. It finds the usage, an
 * error (inside a 200 too), and the point from which the caller must not be kept waiting.
 */
public final class BodyWatch {

    /** Lines of an event stream that carry no payload. */
    private static final List<String> FRAMING = List.of(":", "event:", "id:", "retry:");

    private static final int LONGEST_FIELD = 8;

    private enum Shape {
        ERROR,
        JSON,
        EVENTS,
        OPAQUE
    }

    private final LimitReader limits;
    private RequestTraits asked;
    private final ResponseHead head;
    private final List<Reading> readings;
    private final Shape shape;

    private final EventLines lines = new EventLines();

    /** Where an error would stand. */
    private final ByteArrayOutputStream start = new ByteArrayOutputStream();

    private @Nullable JsonParser json;
    private boolean suspect;
    private final Payloads payloads = new Payloads();
    private @Nullable JsonNode error;
    private boolean output;

    private boolean ended;
    private boolean everyLine;

    public BodyWatch(LimitReader limits, ResponseHead head, RequestTraits asked) {
        this.limits = limits;
        this.head = head;
        this.asked = asked;
        this.readings = limits.read(head, asked.fast());
        this.shape = head.status() >= 400
                ? Shape.ERROR
                : asked.runsModel() && head.status() < 300 ? shape(head.headers()) : Shape.OPAQUE;
        this.output = shape == Shape.OPAQUE;
        this.json = shape == Shape.JSON ? Json.fed() : null;
    }

    private static Shape shape(HeaderView headers) {
        String type = requireNonNullElse(headers.first("content-type"), "").toLowerCase(Locale.ROOT);
        String encoding = headers.first("content-encoding");
        if (encoding != null && !encoding.equalsIgnoreCase("identity")) {
            return Shape.OPAQUE;
        }
        if (type.contains("event-stream")
                || type.contains("ndjson")
                || type.contains("jsonl")
                || type.contains("stream+json")) {
            return Shape.EVENTS;
        }
        return type.contains("json") ? Shape.JSON : Shape.OPAQUE;
    }

    public void feed(byte[] bytes, int offset, int length) {
        if (shape == Shape.EVENTS) {
            lines.add(bytes, offset, length, output && !everyLine);
            if (!output || everyLine) {
                lines.read(line -> {
                    line(line);
                    return !output || everyLine;
                });
            }
        } else if (shape != Shape.OPAQUE) {
            start.write(bytes, offset, Math.min(length, ErrorBody.LONGEST - start.size()));
        }
        if (json != null && length > 0) {
            json(json, bytes, offset, length);
        }
    }

    private void json(JsonParser parser, byte[] bytes, int offset, int length) {
        try {
            ((ByteArrayFeeder) parser.nonBlockingInputFeeder()).feedInput(bytes, offset, offset + length);
            suspect |= payloads.scan(parser);
            // A whole object on a line of its own may be the first of a stream that calls itself JSON.
            output = output
                    || payloads.isArrayOfAnswers()
                    || (!suspect
                            && bytes[offset + length - 1] == '\n'
                            && parser.streamReadContext().inRoot()
                            && parser.streamReadContext().getEntryCount() > 0);
        } catch (JacksonException unreadable) {
            // What was read before the fault still stands.
            json = null;
        }
    }

    private void line(ByteBuffer line) {
        String field = ISO_8859_1
                .decode(line.slice(0, Math.min(line.remaining(), LONGEST_FIELD)))
                .toString();
        int from = field.startsWith("data:") ? "data:".length() : 0;
        ByteBuffer payload = line.slice(from, line.remaining() - from);
        if (field.startsWith("data: [D") || field.startsWith("data:[DO")) {
            payloads.finish();
        }
        // A keep-alive is there to reset someone's timer, so it cannot be held.
        output = output || field.startsWith(":");
        if ((field.substring(from).isBlank() && line.remaining() <= LONGEST_FIELD)
                || FRAMING.stream().anyMatch(field::startsWith)) {
            return;
        }
        // Gemini writes an error as indented JSON, with no "data:" before it.
        if (from == 0 && (start.size() > 0 || field.strip().equals("{"))) {
            unframed(line);
            return;
        }
        try (JsonParser parser = Json.tokens(payload)) {
            JsonNode event = payloads.scan(parser) || !output ? Json.tree(payload) : null;
            error = error != null || event == null ? error : Payloads.error(event);
            output = output || (error == null && (event == null || !Payloads.isOpening(event)));
        } catch (JacksonException notJson) {
            output = output || error == null;
        }
    }

    private void unframed(ByteBuffer line) {
        start.write(line.array(), line.arrayOffset(), Math.min(line.remaining(), ErrorBody.LONGEST - start.size()));
        if (line.get(0) == '}') {
            JsonNode event = Json.tree(ByteBuffer.wrap(start.toByteArray()));
            error = error != null || event == null ? error : Payloads.error(event);
            output = output || error == null;
            start.reset();
        }
    }

    /** Whether a stream of a kind that ends with a closing event has had none. */
    public boolean isUnfinished() {
        return shape == Shape.EVENTS && error == null && payloads.isUnfinished();
    }

    /** The body has ended, or nobody will read more of it. */
    public void end() {
        if (ended) {
            return;
        }
        ended = true;
        if (shape == Shape.EVENTS) {
            lines.write('\n');
            lines.read(line -> {
                line(line);
                return true;
            });
        } else if (json != null) {
            json.close();
            JsonNode whole = suspect ? Json.tree(ByteBuffer.wrap(start.toByteArray())) : null;
            error = whole == null ? null : Payloads.error(whole);
        }
    }

    /** Whether anything that the caller could use has gone by. */
    public boolean sawOutput() {
        return output;
    }

    /** Whether an error was found inside a success. */
    public boolean sawError() {
        return error != null;
    }

    public boolean isStream() {
        return shape == Shape.EVENTS;
    }

    /** Whether the body's bytes are of any interest. */
    public boolean reads() {
        return shape != Shape.OPAQUE;
    }

    /** Reads all of the answer and not only its ends, so that its text can stand in for a usage that never comes. */
    public void countText() {
        everyLine = true;
        payloads.countText();
    }

    /** An estimate for the text that has gone by. */
    public long textTokens() {
        return (long) Math.ceil(payloads.textBytes() / Inspection.BYTES_PER_TOKEN);
    }

    public @Nullable Usage usage() {
        Usage usage = payloads.usage();
        Double input = usage == null ? Values.number(head.headers().first("x-amzn-bedrock-input-token-count")) : null;
        Double output = input == null ? null : Values.number(head.headers().first("x-amzn-bedrock-output-token-count"));
        return input == null ? usage : new Usage(input.longValue(), 0, output == null ? 0 : output.longValue(), 0);
    }

    /** What the response means, by what has been seen of it. */
    public Verdict verdict() {
        if (shape != Shape.ERROR && error == null) {
            return Verdict.success(head, readings);
        }
        ErrorBody body = error != null
                ? ErrorBody.of(error)
                : ErrorBody.of(start.toByteArray(), start.size(), head.headers().first("content-encoding"));
        List<Reading> all = readings.isEmpty() ? limits.read(head.with(body.headers), asked.fast()) : readings;
        return new Classifier(limits.type(), asked, head, all, body).verdict();
    }

    /** The answer is the caller's, and may be read for long after the request is needed. */
    public void forgetRequest() {
        asked = asked.withoutBody();
    }
}
