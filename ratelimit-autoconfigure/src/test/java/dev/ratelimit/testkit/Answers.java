package dev.ratelimit.testkit;

import java.util.List;
import java.util.Map;

/** The fake provider's answers, for servers of the tests' own. */
public final class Answers {

    private Answers() {}

    public static Fault of(String path, boolean stream) {
        return CannedAnswers.of(path, stream, CannedAnswers.USUAL, 5, 1);
    }

    public static byte[] bytes(Fault fault) {
        return BinaryEvents.bytes(fault);
    }

    /** A Bedrock stream that fails before any output. */
    public static Fault throttledStream() {
        return BinaryEvents.of(
                List.of(Map.entry("throttlingException", "{\"message\":\"Too many requests, please wait.\"}")));
    }
}
