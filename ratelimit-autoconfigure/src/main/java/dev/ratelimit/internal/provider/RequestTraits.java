package dev.ratelimit.internal.provider;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What reading a response needs to know of its request.
 *
 * @param runsModel only then can a success hide an error or carry usage
 * @param fast whether it asks for a provider's fast mode, which has limits of its own
 */
public record RequestTraits(
        boolean runsModel,
        @Nullable String model,
        boolean fast,
        @Nullable ByteBuffer body) {

    /** An error quotes the value that it objects to, and such settings stand near either end of a request. */
    private static final int SEARCHED_BYTES = 256 * 1024;

    /** Whether the request holds these words, so that an error may only be repeating them. */
    boolean holds(String lowerCase) {
        if (body == null) {
            return false;
        }
        int length = Math.min(SEARCHED_BYTES, body.remaining());
        return IntStream.of(0, body.remaining() - length)
                .distinct()
                .mapToObj(from -> UTF_8.decode(body.slice(from, length)).toString())
                .anyMatch(text -> text.toLowerCase(Locale.ROOT).contains(lowerCase));
    }

    /** The text without the model's name, which may be any word: a deployment can be called "daily". */
    String withoutModel(String lowerCase) {
        return model == null || model.isBlank()
                ? lowerCase
                : lowerCase.replaceAll(
                        "(?<![a-z\\d])" + Pattern.quote(model.toLowerCase(Locale.ROOT)) + "(?![a-z\\d])", "~");
    }

    public RequestTraits withoutBody() {
        return new RequestTraits(runsModel, model, fast, null);
    }

    @Override
    public String toString() {
        return "RequestTraits";
    }
}
