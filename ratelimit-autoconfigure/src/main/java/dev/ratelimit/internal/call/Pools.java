package dev.ratelimit.internal.call;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Scope;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.provider.RequestNeeds;
import java.nio.ByteBuffer;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds the members of a provider's pool that may serve a call. They become its destinations, as alternatives do. */
final class Pools {

    private static final Logger LOG = LoggerFactory.getLogger(Pools.class);

    /** A pool is unused once so many of its provider's calls in a row have had no member's key. */
    private static final int STRANGERS = 3;

    private final Endpoints endpoints;

    /** Both are by provider, and so bounded by the configuration. */
    private final Map<String, Integer> strangers = new ConcurrentHashMap<>();

    private final Set<String> logged = ConcurrentHashMap.newKeySet();

    Pools(Endpoints endpoints) {
        this.endpoints = endpoints;
    }

    /** Notes the key of a model call, which is null if it cannot be seen. */
    void saw(Endpoint endpoint, @Nullable String credential) {
        ProviderSettings provider = endpoint.settings;
        if (provider.pool().isEmpty()) {
            return;
        }
        if (provider.pool().stream().anyMatch(member -> member.apiKey().equals(credential))) {
            strangers.remove(provider.name());
        } else if (strangers.merge(provider.name(), 1, (before, one) -> Math.min(STRANGERS, before + one)) == STRANGERS
                && logged.add(provider.name())) {
            LOG.warn(
                    "The pool of {} is not used: its calls carry no member's key. If the client's key has changed, add it to ratelimit.providers.{}.pool",
                    provider.name(),
                    provider.name());
        }
    }

    /** The providers whose pools match no call's key. */
    List<String> unused() {
        return strangers.entrySet().stream()
                .filter(pool -> pool.getValue() == STRANGERS)
                .map(Map.Entry::getKey)
                .sorted()
                .toList();
    }

    void attach(Destination own, String credential, String path, ByteBuffer body) {
        List<ProviderSettings.Member> pool = own.endpoint.settings.pool();
        if (pool.isEmpty()
                || !own.endpoint.trusted
                || pool.stream().noneMatch(member -> member.apiKey().equals(credential) && serves(member, own))) {
            return;
        }
        RequestNeeds needs = RequestNeeds.of(path, body);
        if (needs.tiedToProvider()) {
            return;
        }
        Map<Scope, Destination> members = new LinkedHashMap<>();
        for (ProviderSettings.Member member : pool) {
            Destination place = destination(member, own);
            boolean isOwn = member.apiKey().equals(credential) && place.endpoint == own.endpoint && serves(member, own);
            members.putIfAbsent(place.spec.scope(), isOwn || place.spec.scope().equals(own.spec.scope()) ? own : place);
        }
        Integer prefix = needs.promptPrefix();
        // Each prefix has its own order of members, so calls that share one meet at the same cache while it has room.
        Comparator<Scope> order = prefix == null
                ? Comparator.comparing(scope -> members.get(scope) != own)
                : Comparator.comparingLong(scope ->
                        new SplittableRandom(31L * prefix + scope.toString().hashCode()).nextLong());
        own.pool = members.keySet().stream()
                .sorted(order)
                .map(members::get)
                .distinct()
                .toList();
        own.pool.forEach(member -> member.pooled = true);
        own.pool.getFirst().cached = prefix != null;
        own.closed = !own.pooled;
    }

    /** A member that names a model is a deployment of that one, and its key's other models are not pooled. */
    private static boolean serves(ProviderSettings.Member member, Destination own) {
        return member.model() == null || member.model().equals(own.addressee.model());
    }

    /** The members' scopes for a call that names no account, or a member's. Empty for any other. */
    List<Scope> scopes(Destination named) {
        List<Destination> members = named.endpoint.settings.pool().stream()
                .map(member -> destination(member, named))
                .toList();
        return members.stream()
                        .anyMatch(member -> Objects.equals(member.addressee.model(), named.addressee.model())
                                && (named.addressee.account() == null
                                        || named.addressee.account().equals(member.addressee.account())))
                ? members.stream().map(member -> member.spec.scope()).distinct().toList()
                : List.of();
    }

    private Destination destination(ProviderSettings.Member member, Destination own) {
        ProviderSettings provider = own.endpoint.settings;
        Endpoint endpoint = member.baseUrl() != null
                ? endpoints.member(member.baseUrl())
                : provider.pool().stream().anyMatch(other -> other.baseUrl() != null)
                        ? requireNonNull(endpoints.named(provider.name()))
                        : own.endpoint;
        return new Destination(
                endpoint,
                new Addressee(
                        endpoint.account(member.apiKey(), endpoint.pathPrefix + "/", HeaderView.NONE),
                        member.model() != null ? member.model() : own.addressee.model(),
                        own.addressee.variant(),
                        null),
                new FallbackRule.Alternative(
                        provider.name(), member.apiKey(), member.model(), member.headers(), null, true, true));
    }
}
