package dev.ratelimit.internal.call;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.provider.Inspection;
import dev.ratelimit.internal.provider.RequestNeeds;
import dev.ratelimit.internal.provider.Route;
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
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Applies the user's fallback rules: finds the alternatives that may take a request, and rewrites it for them. */
final class Fallbacks {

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
            "cookie",
            "content-length",
            "host");

    private final List<FallbackRule> rules;
    private final Endpoints endpoints;

    Fallbacks(List<FallbackRule> rules, Endpoints endpoints) {
        this.rules = rules;
        this.endpoints = endpoints;
    }

    void attach(Destination own, Route route, ByteBuffer body) {
        if (!rules.isEmpty() && ruleOf(own) != null) {
            RequestNeeds needs = RequestNeeds.of(body);
            if (!needs.tiedToProvider()) {
                attach(own, own, route, needs);
            }
        }
    }

    private void attach(Destination root, Destination destination, Route route, RequestNeeds needs) {
        FallbackRule rule = ruleOf(destination);
        if (rule == null) {
            return;
        }
        List<Destination> alternatives = new ArrayList<>();
        destination.rule = rule;
        destination.alternatives = alternatives;
        for (FallbackRule.Alternative alternative : rule.alternatives()) {
            // An entry with several public hosts keeps a call on the one that it was meant for.
            Endpoint endpoint = alternative.provider().equals(destination.endpoint.settings.name())
                    ? destination.endpoint
                    : requireNonNull(endpoints.named(alternative.provider()));
            Destination next = new Destination(
                    endpoint,
                    new Addressee(
                            endpoint.account(alternative.apiKey(), endpoint.pathPrefix + "/", HeaderView.NONE),
                            alternative.model() != null ? alternative.model() : destination.addressee.model(),
                            destination.addressee.variant(),
                            null),
                    alternative);
            // A rule for every model is meant for chat. Another model's embeddings, say, cannot be mixed with this
            // one's.
            boolean fits = route.chat()
                    || rule.model() != null
                    || Objects.equals(next.addressee.model(), destination.addressee.model());
            if (fits
                    && endpoint.trusted
                    && (alternative.tools() || !needs.tools())
                    && (alternative.attachments() || !needs.attachments())
                    && root.find(next.spec) == null) {
                alternatives.add(next);
            }
        }
        alternatives.forEach(next -> attach(root, next, route, needs));
    }

    private @Nullable FallbackRule ruleOf(Destination destination) {
        return rules.stream()
                .filter(rule -> rule.appliesTo(destination.endpoint.settings.name(), destination.addressee.model()))
                .findFirst()
                .orElse(null);
    }

    /** Another key on the same host gets the application's other headers too, such as a gateway's. */
    private static boolean isTheKeys(String header, Destination own) {
        return ControlHeaders.isControl(header)
                || header.equalsIgnoreCase(own.endpoint.settings.type().credentialHeader())
                || OF_THE_KEY.contains(header.toLowerCase(Locale.ROOT));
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
        String query = Arrays.stream(
                        requireNonNullElse(request.uri().getRawQuery(), "").split("&", -1))
                .filter(pair -> PORTABLE_PARAMETERS.contains(pair.split("=", 2)[0]))
                .collect(Collectors.joining("&"));
        Map<String, List<String>> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        request.headers().forEach((name, value) -> {
            if (Reroute.isPortable(name) || (to.pooled && to.endpoint == own.endpoint && !isTheKeys(name, own))) {
                headers.computeIfAbsent(name, key -> new ArrayList<>()).add(value);
            }
        });
        String key = requireNonNull(to.alternative).apiKey();
        if (key != null) {
            String header = to.endpoint.settings.type().credentialHeader();
            headers.put(header, List.of(header.equalsIgnoreCase("Authorization") ? "Bearer " + key : key));
        }
        byte[] rewritten = Inspection.withModel(body, model);
        return new Reroute(
                URI.create(to.endpoint.baseUrl + rest + (query.isEmpty() ? "" : "?" + query)), headers, rewritten);
    }
}
