package dev.ratelimit.testkit;

import org.jspecify.annotations.Nullable;

/**
 * What a {@link FakeProvider}'s model says.
 *
 * @param tool the tool that it asks for, if it does; the text is then the arguments, as a JSON object
 */
public record Answer(String text, @Nullable String tool) {

    /** Any text, such as JSON for a structured answer. */
    public static Answer text(String text) {
        return new Answer(text, null);
    }

    public static Answer toolCall(String tool, String arguments) {
        return new Answer(arguments, tool);
    }

    /**
     * A request for an answer.
     *
     * @param lastMessage the text of its last message, which may be a tool's result
     * @param body all of it, as JSON
     */
    public record Question(String model, String lastMessage, String body) {}
}
