package dev.ratelimit.internal.call;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.internal.provider.Credentials;
import dev.ratelimit.internal.provider.Inspection;
import dev.ratelimit.internal.provider.ProviderTypes;
import dev.ratelimit.internal.provider.Route;
import dev.ratelimit.provider.ProviderType;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Rewrites a request for another member of its pool, or for an alternative. */
final class Rewriting {
    private static final Set<String> PORTABLE_PARAMETERS = Set.of("api-version", "alt", "beta");
    private static final Set<String> OF_THE_KEY = Set.of(
            "authorization",
            "x-api-key",
            "api-key",
            "x-goog-api-key",
            "x-goog-user-project",
            "openai-organization",
            "openai-project",
            "anthropic-workspace-id",
            "cookie");

    /** A base URL that ends with the API's version, as OpenAI's clients expect one. */
    private static final Pattern VERSIONED = Pattern.compile(".*/v\\d\\w*(/openai)?");

    private Rewriting() {}

    /** The same base URL gets the application's other headers too, such as a gateway's, and its key unless there is another. */
    private static boolean isLeftBehind(String header, Destination own, boolean otherKey) {
        String name = header.toLowerCase(Locale.ROOT);
        return ControlHeaders.isControl(name)
                || name.equals("content-length")
                || name.equals("host")
                || (otherKey
                        && (name.equalsIgnoreCase(own.endpoint.settings.type().credentialHeader())
                                || OF_THE_KEY.contains(name)));
    }

    static Reroute reroute(CallRequest request, Destination own, Destination to) {
        ByteBuffer body = requireNonNull(request.body());
        String path = request.uri().getRawPath();
        Route route = Route.of(request.method(), path);
        String model = Objects.equals(to.addressee.model(), own.addressee.model()) ? null : to.addressee.model();
        // Of two members, one's base URL may end before the API's version and the other's after it.
        boolean samePath = to.pooled
                && path.startsWith(to.endpoint.pathPrefix + "/")
                && (own.endpoint.pathPrefix.isEmpty() || to.endpoint.pathPrefix.isEmpty());
        int prefix = (samePath ? to : own).endpoint.pathPrefix.length();
        String rest = path.substring(prefix);
        if (route.model() != null && route.modelAt() >= prefix && model != null) {
            rest = path.substring(prefix, route.modelAt())
                    + URLEncoder.encode(model, UTF_8)
                    + path.substring(route.modelAt() + route.model().length());
        }
        if (VERSIONED.matcher(to.endpoint.pathPrefix).matches()) {
            rest = rest.replaceFirst("^/v\\d\\w*/", "/");
        }
        String query = Arrays.stream(
                        requireNonNullElse(request.uri().getRawQuery(), "").split("&", -1))
                .filter(pair -> PORTABLE_PARAMETERS.contains(pair.split("=", 2)[0]))
                .collect(Collectors.joining("&"));
        String key = requireNonNull(to.alternative).apiKey();
        Map<String, List<String>> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        request.headers().forEach((name, value) -> {
            if (Reroute.isPortable(name) || (to.endpoint == own.endpoint && !isLeftBehind(name, own, key != null))) {
                headers.computeIfAbsent(name, _ -> new ArrayList<>()).add(value);
            }
        });
        Set<String> secrets = new TreeSet<>(String.CASE_INSENSITIVE_ORDER);
        secrets.addAll(to.alternative.headers().keySet());
        if (key != null) {
            String header = keyHeader(request, own, to, to.endpoint.pathPrefix + rest);
            headers.put(header, List.of(header.equalsIgnoreCase("Authorization") ? "Bearer " + key : key));
            secrets.add(header);
        }

        to.alternative.headers().forEach((name, value) -> headers.put(name, List.of(value)));
        byte[] rewritten = Inspection.withModel(body, model);
        return new Reroute(
                URI.create(to.endpoint.baseUrl + rest + (query.isEmpty() ? "" : "?" + query)),
                headers,
                secrets,
                rewritten);
    }

    /** The header that a destination takes its key in. Where its type does not tell, it is taken to be like the caller's own. */
    private static String keyHeader(CallRequest request, Destination own, Destination to, String path) {
        String configured = requireNonNull(to.alternative).keyHeader();
        ProviderType type = to.endpoint.settings.type();
        String callers = Stream.concat(
                        Stream.of(own.endpoint.settings.type().credentialHeader()), Credentials.KEY_HEADERS.stream())
                .filter(name -> request.headers().first(name) != null)
                .findFirst()
                .orElse(null);
        if (configured != null) {
            return configured;
        }
        if (type.name().equals("gemini") && path.contains("/openai/")) {
            return "Authorization";
        }
        // Azure's header is its own, but the others belong to a wire format.
        boolean alike = type.name().equals(ProviderTypes.AUTO.name())
                && (!own.endpoint.settings.type().name().equals("azure-openai") || path.contains("/deployments/"));
        return alike && callers != null ? callers : type.credentialHeader();
    }
}
