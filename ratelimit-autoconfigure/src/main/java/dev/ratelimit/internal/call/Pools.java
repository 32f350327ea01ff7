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
import java.util.SplittableRandom;

/** Finds the members of a provider's pool that may serve a call. They become its destinations, as alternatives do. */
final class Pools {

    /** These keep their answer at the provider, for later calls to refer to, unless they are told not to. */
    private static final List<String> STORING = List.of("/responses", "/interactions");

    private final Endpoints endpoints;

    Pools(Endpoints endpoints) {
        this.endpoints = endpoints;
    }

    void attach(Destination own, String credential, String path, ByteBuffer body) {
        List<ProviderSettings.Member> pool = own.endpoint.settings.pool();
        if (!own.endpoint.trusted
                || pool.stream().noneMatch(member -> member.apiKey().equals(credential) && serves(member, own))) {
            return;
        }
        RequestNeeds needs = RequestNeeds.of(body);
        if (needs.tiedToProvider() || (needs.mayBeStored() && STORING.stream().anyMatch(path::endsWith))) {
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
                new FallbackRule.Alternative(provider.name(), member.apiKey(), member.model(), true, true));
    }
}
