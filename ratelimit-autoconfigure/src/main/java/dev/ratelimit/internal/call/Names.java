package dev.ratelimit.internal.call;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.internal.provider.Credentials;
import java.net.URLDecoder;
import java.text.Normalizer;

/** Makes text from a request safe for logs, tags, headers and store keys. */
public final class Names {

    static final int LONGEST = 160;

    private Names() {}

    /** Short plain text stays as it is. Other text is cut and cleaned, with a digest so that it stays distinct. */
    public static String clean(String text) {
        boolean plain = !text.isEmpty() && text.length() <= LONGEST;
        for (int i = 0; plain && i < text.length(); i++) {
            char c = text.charAt(i);
            plain = c < 128 && (Character.isLetterOrDigit(c) || "._-:/@+".indexOf(c) >= 0);
        }
        return plain
                ? text
                : text.substring(0, Math.min(32, text.length())).replaceAll("[^\\w.:@+-]", "_") + "~"
                        + Credentials.digest(text);
    }

    /** Like {@link #clean}, with no slash: the parts of a scope's name must not run into each other. */
    public static String cleanPart(String text) {
        return text.indexOf('/') < 0 ? clean(text) : clean(text.replace('/', ' '));
    }

    /** An accent or a space can be written in two ways that look the same. */
    public static String tenant(String text) {
        return clean(Normalizer.normalize(text, Normalizer.Form.NFC).replace('\u00a0', ' '));
    }

    static String decode(String text) {
        try {
            return URLDecoder.decode(text, UTF_8);
        } catch (IllegalArgumentException notEncoded) {
            return text;
        }
    }
}
