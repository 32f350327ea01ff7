package dev.ratelimit.provider;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Usage;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/**
 * Watches a response's body go by, in pieces of any size, and keeps a bounded part of it. It finds the usage, an
 * error (inside a 200 too), and the point from which the caller must not be kept waiting.
 */
public final class BodyWatch {

    private static final String ARRAY_OF_ERROR = "[{\"error\"";

    /** Each marker found restarts the searches, so they run over pieces of this size. */
    private static final int PIECE = 8192;

    private enum Shape {
        ERROR,
        JSON,
        EVENTS,
        OPAQUE
    }

    private final ProviderType type;
    private final ResponseHead head;
    private final List<Reading> readings;
    private final Shape shape;
    private final boolean llm;
    private final Window window = new Window();
    private final Payloads payloads = new Payloads();
    private @Nullable JsonNode error;
    private boolean output;
    /** How much of {@link #ARRAY_OF_ERROR} the body has matched, or -1 once its kind is known. */
    private int matched;

    private boolean ended;

    /** Only on a generation route can a success hide an error or carry usage. */
    public BodyWatch(ProviderType type, ResponseHead head, List<Reading> readings, boolean generation) {
        this.type = type;
        this.head = head;
        this.readings = readings;
        this.llm = generation || !type.name().equals("auto");
        this.shape = head.status() >= 400
                ? Shape.ERROR
                : generation && head.status() < 300 ? shape(head.headers()) : Shape.OPAQUE;
        this.output = shape == Shape.OPAQUE;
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
        switch (shape) {
            case EVENTS -> {
                for (int done = 0; done < length; done += PIECE) {
                    lines(bytes, offset + done, Math.min(PIECE, length - done));
                }
            }
            case JSON -> {
                noticeArray(bytes, offset, length);
                window.append(bytes, offset, offset + length);
                output = output || isWholeLine();
            }
            case ERROR -> window.append(bytes, offset, offset + length);
            case OPAQUE -> {}
        }
    }

    /** A JSON array is a stream of answers, unless it only wraps an error. */
    private void noticeArray(byte[] bytes, int offset, int length) {
        for (int i = offset; i < offset + length && matched >= 0; i++) {
            if (bytes[i] == ARRAY_OF_ERROR.charAt(matched)) {
                matched = matched == ARRAY_OF_ERROR.length() - 1 ? -1 : matched + 1;
            } else if (bytes[i] > ' ') {
                output = matched > 0;
                matched = -1;
            }
        }
    }

    /** A complete object on one line may be the first of a stream that calls itself JSON. */
    private boolean isWholeLine() {
        int length = window.length();
        if (length < 2 || window.bytes()[length - 1] != '\n' || window.bytes()[length - 2] != '}') {
            return false;
        }
        String text = new String(window.bytes(), 0, length, ISO_8859_1);
        return text.indexOf("}\n") == text.indexOf('\n') - 1 && !text.contains("\"error\"");
    }

    private void lines(byte[] bytes, int offset, int length) {
        // The JDK's string searches are vectorised, which a loop over the bytes would not be.
        String text = new String(bytes, offset, length, ISO_8859_1);
        int start = 0;
        int lastEnd = text.lastIndexOf('\n');
        while (start <= lastEnd) {
            if (output && window.length() == 0) {
                int marker = nextMarker(text, start, lastEnd);
                if (marker < 0) {
                    start = lastEnd + 1;
                    break;
                }
                start = Math.max(start, text.lastIndexOf('\n', marker) + 1);
            }
            int end = text.indexOf('\n', start);
            window.append(bytes, offset + start, offset + end);
            line();
            start = end + 1;
        }
        window.append(bytes, offset + start, offset + length);
    }

    /** Once output flows, only lines that may hold an error or a count need reading. */
    private static int nextMarker(String text, int from, int to) {
        int usage = text.indexOf("\"usage", from);
        while (usage >= 0 && text.startsWith("\":null", usage + 6)) {
            usage = text.indexOf("\"usage", usage + 12);
        }
        int first = to;
        for (int found : new int[] {usage, text.indexOf("\"error\"", from), text.indexOf("eval_count\"", from)}) {
            first = found >= 0 ? Math.min(first, found) : first;
        }
        return first < to ? first : -1;
    }

    private void line() {
        byte[] bytes = window.bytes();
        String line = new String(bytes, 0, window.length(), ISO_8859_1);
        window.clear();
        int start = line.startsWith("data:") ? 5 : 0;
        boolean framing = line.startsWith(":")
                || line.startsWith("event:")
                || line.startsWith("id:")
                || line.startsWith("retry:");
        String payload = line.substring(start);
        // A keep-alive is there to reset someone's timer, so it cannot be held.
        output = output || line.startsWith(":");
        if (framing || payload.isBlank()) {
            return;
        }
        payloads.noteUsage(payload, bytes, start);
        if (error == null) {
            error = Payloads.error(payload, bytes, start);
            output = output || (error == null && !Payloads.isOpening(bytes, start, payload.length()));
        }
    }

    /** The body has ended, or nobody will read more of it. */
    public void end() {
        if (ended) {
            return;
        }
        ended = true;
        if (shape == Shape.EVENTS) {
            line();
        } else if (shape == Shape.JSON) {
            String text = new String(window.bytes(), 0, window.length(), ISO_8859_1);
            payloads.noteUsage(text, window.bytes(), 0);
            error = Payloads.error(text, window.bytes(), 0);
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

    public @Nullable Usage usage() {
        Usage usage = payloads.usage();
        Double input = usage == null ? Values.number(head.headers().first("x-amzn-bedrock-input-token-count")) : null;
        Double output = input == null ? null : Values.number(head.headers().first("x-amzn-bedrock-output-token-count"));
        return input == null ? usage : new Usage(input.longValue(), 0, output == null ? 0 : output.longValue());
    }

    /** What the response means, by what has been seen of it. */
    public Verdict verdict() {
        if (shape != Shape.ERROR && error == null) {
            return Verdict.success(head, readings);
        }
        ErrorBody body = error != null
                ? ErrorBody.of(error)
                : ErrorBody.of(window.bytes(), window.length(), head.headers().first("content-encoding"));
        return new Classifier(type, llm, head, readings, body).verdict();
    }
}
