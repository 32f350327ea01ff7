package dev.ratelimit.testkit;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.zip.CRC32;

/** AWS's binary event stream. A {@link Fault} holds it as one character for each byte. */
final class BinaryEvents {

    private static final String TYPE = "application/vnd.amazon.eventstream";
    private static final int STRING_HEADER = 7;

    private BinaryEvents() {}

    /** Each event's name, and its JSON. */
    static Fault of(List<Map.Entry<String, String>> events) {
        return new Fault(
                200,
                Map.of("Content-Type", TYPE),
                events.stream()
                        .map(event -> message(event.getKey(), event.getValue()))
                        .collect(Collectors.joining()));
    }

    static byte[] bytes(Fault fault) {
        return fault.body().getBytes(TYPE.equals(fault.headers().get("Content-Type")) ? ISO_8859_1 : UTF_8);
    }

    private static String message(String name, String text) {
        String json = new String(text.getBytes(UTF_8), ISO_8859_1);
        String kind = name.endsWith("Exception") ? "exception" : "event";
        String headers = header(":message-type", kind)
                + header(":" + kind + "-type", name)
                + header(":content-type", "application/json");
        ByteBuffer message = ByteBuffer.allocate(4 * Integer.BYTES + headers.length() + json.length());
        addChecksum(message.putInt(message.capacity()).putInt(headers.length()));
        addChecksum(message.put((headers + json).getBytes(ISO_8859_1)));
        return new String(message.array(), ISO_8859_1);
    }

    private static String header(String name, String value) {
        return "%c%s%c%c%c%s".formatted(name.length(), name, STRING_HEADER, 0, value.length(), value);
    }

    private static void addChecksum(ByteBuffer message) {
        CRC32 checksum = new CRC32();
        checksum.update(message.slice(0, message.position()));
        message.putInt((int) checksum.getValue());
    }
}
