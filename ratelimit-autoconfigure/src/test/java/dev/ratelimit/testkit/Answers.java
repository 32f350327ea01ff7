package dev.ratelimit.testkit;

/** The fake provider's answers, for servers of the tests' own. */
public final class Answers {

    private Answers() {}

    public static Fault of(String path, boolean stream) {
        return CannedAnswers.of(path, stream, 5);
    }
}
