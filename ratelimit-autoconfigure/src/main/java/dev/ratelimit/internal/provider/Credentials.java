package dev.ratelimit.internal.provider;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.provider.ProviderType;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Finds a request's credential and turns it into a name that gives nothing away. */
public final class Credentials {

    /** The headers that clients send a key in. */
    public static final List<String> KEY_HEADERS = List.of("Authorization", "x-api-key", "api-key", "x-goog-api-key");

    private static final List<String> SHORT_LIVED = List.of("eyJ", "ya29.", "AWS4-", "bedrock-api-key-", "sk-ant-oat");
    private static final Pattern QUERY_KEY = Pattern.compile("(?:^|&)(?:key|api_key|apikey)=([^&]+)");
    private static final Pattern PROJECT = Pattern.compile("/projects/([\\w.-]{1,64})/locations/([\\w-]{1,64})/");
    private static final int DIGEST_BYTES = 6;

    private Credentials() {}

    /** The key or token, without its scheme. */
    public static @Nullable String find(ProviderType type, HeaderView headers, @Nullable String rawQuery) {
        String value = headers.first(type.credentialHeader());
        for (int i = 0; value == null && i < KEY_HEADERS.size(); i++) {
            value = headers.first(KEY_HEADERS.get(i));
        }
        if (value != null) {
            return value.regionMatches(true, 0, "Bearer ", 0, 7)
                    ? value.substring(7).strip()
                    : value;
        }
        Matcher query = rawQuery == null ? null : QUERY_KEY.matcher(rawQuery);
        return query != null && query.find() ? query.group(1) : null;
    }

    /** A token that is replaced every so often says nothing about the account. */
    public static boolean isShortLived(String credential) {
        for (String prefix : SHORT_LIVED) {
            if (credential.startsWith(prefix)) {
                return true;
            }
        }
        return false;
    }

    /** The cloud project or resource that a request is billed to, if it names one. */
    public static @Nullable String resource(ProviderType type, String host, String rawPath, HeaderView headers) {
        Matcher project = PROJECT.matcher(rawPath);
        if (project.find()) {
            return project.group(1) + "@" + project.group(2);
        }
        return type.name().equals("azure-openai") ? host : headers.first("x-goog-user-project");
    }

    public static String digest(String text) {
        return digest(text, DIGEST_BYTES);
    }

    public static String digest(String text, int bytes) {
        try {
            return HexFormat.of()
                    .formatHex(MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)), 0, bytes);
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }
}
