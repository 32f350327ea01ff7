package dev.ratelimit.internal.call;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.provider.ProviderType;
import java.net.URI;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Finds the provider that a URL belongs to: the longest configured base URL, else a type's public host. */
public final class Endpoints {

    private static final int MOST_CACHED_HOSTS = 1000;

    private record PublicHost(
            String start, String end, String path, boolean exact, boolean main, ProviderSettings settings) {
        boolean matches(String host) {
            return exact
                    ? host.equals(start)
                    : host.length() > start.length() + end.length() && host.endsWith(end) && host.startsWith(start);
        }
    }

    private final Map<String, List<Endpoint>> configured = new HashMap<>();
    private final Map<String, Endpoint> byName = new LinkedHashMap<>();
    private final List<PublicHost> publicHosts = new ArrayList<>();
    private final Map<String, Endpoint> covered = new ConcurrentHashMap<>();
    private final Map<String, Endpoint> seen = new ConcurrentHashMap<>();

    /** Of two providers with one base URL, and of two types with one host, the earlier wins. */
    public Endpoints(List<ProviderSettings> providers, List<ProviderType> types) {
        List<ProviderSettings> hosted = new ArrayList<>();
        for (ProviderSettings provider : providers) {
            URI baseUrl = provider.baseUrl();
            if (baseUrl == null) {
                hosted.add(provider);
            } else {
                Endpoint endpoint = new Endpoint(provider, baseUrl, "", true);
                configured
                        .computeIfAbsent(endpoint.host(), host -> new ArrayList<>())
                        .add(endpoint);
                byName.put(provider.name(), endpoint);
            }
        }
        providers.forEach(this::addMembers);
        configured
                .values()
                .forEach(list -> list.sort(Comparator.comparingInt(endpoint -> -endpoint.pathPrefix.length())));
        for (ProviderType type : types) {
            hosted.add(ProviderSettings.of(
                    byName.containsKey(type.name()) ? type.name() + "-public" : type.name(), type, null));
        }
        hosted.forEach(this::addPublic);
    }

    private void addMembers(ProviderSettings provider) {
        for (ProviderSettings.Member member : provider.pool()) {
            URI base = member.baseUrl();
            List<Endpoint> onHost =
                    base == null ? null : configured.computeIfAbsent(Endpoint.hostOf(base), host -> new ArrayList<>());
            if (base != null
                    && onHost != null
                    && onHost.stream().noneMatch(other -> other.baseUrl.equals(Endpoint.normalised(base)))) {
                onHost.add(new Endpoint(provider, base, Endpoint.site(base), true));
            }
        }
    }

    private void addPublic(ProviderSettings provider) {
        List<String> patterns = provider.type().hostPatterns();
        for (String pattern : patterns) {
            String host = pattern.split("/", 2)[0];
            String[] parts = host.toLowerCase(Locale.ROOT).split("\\*", 2);
            publicHosts.add(new PublicHost(
                    parts[0],
                    parts.length == 1 ? "" : parts[1],
                    pattern.substring(host.length()),
                    parts.length == 1,
                    parts.length == 1 && pattern.equals(patterns.get(0)),
                    provider));
        }
        // A call through the programmatic API has no URL, so the provider's name stands in for one.
        String host = patterns.isEmpty() || patterns.get(0).contains("*") ? provider.name() : patterns.get(0);
        byName.computeIfAbsent(
                provider.name(),
                name -> new Endpoint(provider, URI.create("https://" + host), "", !host.equals(provider.name())));
    }

    public @Nullable Endpoint find(URI uri) {
        String host = Endpoint.hostOf(uri);
        for (Endpoint endpoint : configured.getOrDefault(host, List.of())) {
            if (endpoint.covers(uri)) {
                return endpoint;
            }
        }
        if (!"https".equalsIgnoreCase(uri.getScheme()) || Endpoint.portOf(uri) != 443) {
            return null;
        }
        Endpoint endpoint = seen.get(host);
        for (int i = 0; endpoint == null && i < publicHosts.size(); i++) {
            PublicHost known = publicHosts.get(i);
            if (known.matches(host) && requireNonNullElse(uri.getRawPath(), "").startsWith(known.path)) {
                endpoint = new Endpoint(
                        known.settings,
                        URI.create("https://" + host),
                        known.main ? "" : Names.cleanPart(host),
                        known.exact);
                if (known.path.isEmpty() && seen.size() < MOST_CACHED_HOSTS) {
                    seen.put(host, endpoint);
                }
            }
        }
        return endpoint;
    }

    /** For a client that speaks to one type of provider only. Null if the starter is switched off. */
    public @Nullable Endpoint findOrCover(URI uri, ProviderType type) {
        Endpoint known = find(uri);
        if (known != null || isEmpty()) {
            return known;
        }
        URI base = uri.resolve("/");
        Endpoint endpoint = covered.get(type.name() + base);
        if (endpoint == null) {
            ProviderSettings settings = publicHosts.stream()
                    .map(PublicHost::settings)
                    .filter(provider -> provider.type().name().equals(type.name()))
                    .findFirst()
                    .orElseGet(() -> ProviderSettings.of(type.name(), type, null));
            endpoint = new Endpoint(settings, base, Endpoint.site(base), false);
            if (covered.size() < MOST_CACHED_HOSTS) {
                covered.put(type.name() + base, endpoint);
            }
        }
        return endpoint;
    }

    /** The endpoint of a pool's member that has a base URL of its own. */
    Endpoint member(URI baseUrl) {
        return requireNonNull(find(baseUrl));
    }

    public Set<String> names() {
        return Collections.unmodifiableSet(byName.keySet());
    }

    boolean isEmpty() {
        return byName.isEmpty();
    }

    public @Nullable Endpoint named(String name) {
        return byName.get(name);
    }

    /** The type whose public hosts include this URL's. */
    public static @Nullable ProviderType typeOf(URI uri, List<ProviderType> types) {
        Endpoint endpoint = new Endpoints(List.of(), types).find(uri);
        return endpoint == null ? null : endpoint.settings.type();
    }

    /** The configured base URLs, for the start-up line. */
    public List<String> describe() {
        return configured.values().stream()
                .flatMap(List::stream)
                .map(endpoint -> endpoint.settings.name() + " ("
                        + endpoint.settings.type().name() + ") at " + endpoint.baseUrl)
                .sorted()
                .toList();
    }
}
