package dev.ratelimit.internal.call;

import java.net.URI;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;

/**
 * A request as an alternative gets it. These are all its headers; the original's must not be added.
 *
 * @param secrets the configured headers which must not follow a redirect to another origin
 */
public record Reroute(URI uri, Map<String, List<String>> headers, Set<String> secrets, byte[] body) {

    private static final Set<String> PORTABLE = Set.of(
            "content-type",
            "accept",
            "accept-encoding",
            "accept-language",
            "user-agent",
            "anthropic-version",
            "anthropic-beta",
            "openai-beta",
            "traceparent",
            "tracestate",
            "b3");

    public boolean isAtItsOrigin(String url) {
        return url.startsWith(uri.resolve("/").toString());
    }

    /** Only these travel: a list of what to keep cannot miss a credential, as a list of what to drop could. */
    public static boolean isPortable(String header) {
        return PORTABLE.contains(header.toLowerCase(Locale.ROOT));
    }

    @Override
    public String toString() {
        return "Reroute[" + uri.getHost() + "]";
    }
}
