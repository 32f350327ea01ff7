package dev.ratelimit.autoconfigure;

import static dev.ratelimit.autoconfigure.Checks.each;
import static dev.ratelimit.autoconfigure.Checks.invalid;
import static dev.ratelimit.autoconfigure.Checks.name;
import static dev.ratelimit.autoconfigure.Checks.positive;
import static dev.ratelimit.autoconfigure.Checks.require;
import static dev.ratelimit.autoconfigure.Checks.seconds;
import static dev.ratelimit.autoconfigure.Checks.text;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.Ceilings;
import dev.ratelimit.internal.call.Endpoint;
import dev.ratelimit.internal.call.Endpoints;
import dev.ratelimit.internal.call.Names;
import dev.ratelimit.internal.call.ProviderSettings;
import dev.ratelimit.internal.provider.Credentials;
import dev.ratelimit.internal.provider.ProviderTypes;
import dev.ratelimit.provider.LimitHeaders;
import dev.ratelimit.provider.ProviderType;
import java.net.URI;
import java.net.URISyntaxException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Checks {@code ratelimit.providers}, and joins it with the built-in types. */
final class Providers {

    private static final int MOST_PERIODS = 4;

    /** A waiting call stands in every member's queue. */
    private static final int MOST_MEMBERS = 64;

    final List<ProviderType> types;
    final List<ProviderSettings> entries = new ArrayList<>();

    /** By provider, where the configuration names one. */
    final Map<String, String> credentialHeaders = new HashMap<>();

    Providers(Map<String, ProviderProperties> properties, List<ProviderType> beans) {
        this.types =
                Stream.concat(beans.stream(), ProviderTypes.BUILT_IN.stream()).toList();
        Map<String, String> owners = new HashMap<>();
        properties.forEach((name, provider) -> {
            ProviderSettings entry = entry(name, provider, "providers." + name);
            String place = entry.baseUrl() == null ? entry.type().name() : Endpoint.normalised(entry.baseUrl());
            String owner = owners.put(place, name);
            require(
                    owner == null,
                    "providers." + name + ".base-url",
                    "the provider '" + owner + "' covers the same URLs");
            entries.add(entry);
            if (provider.credentialHeader() != null) {
                credentialHeaders.put(name, entry.type().credentialHeader());
            }
        });
    }

    /** For a base URL from another library's settings, which the user's own entries outrank. */
    void addUnlessCovered(String name, String type, @Nullable String baseUrl) {
        URI url = url(baseUrl);
        if (url != null && endpoints().find(url) == null) {
            entries.add(ProviderSettings.of(name, requireNonNull(type(type)), url));
        }
    }

    Endpoints endpoints() {
        return new Endpoints(entries, types);
    }

    /** An entry, or a type's public hosts. */
    @Nullable
    ProviderSettings find(String name) {
        ProviderType type = type(name);
        boolean hosted = type != null && !type.hostPatterns().isEmpty();
        return Stream.concat(
                        entries.stream().filter(entry -> entry.name().equals(name)),
                        entries.stream()
                                .filter(entry -> hosted
                                        && entry.baseUrl() == null
                                        && entry.type()
                                                .name()
                                                .equals(requireNonNull(type).name())))
                .findFirst()
                .orElse(type != null && hosted ? ProviderSettings.of(type.name(), type, null) : null);
    }

    private @Nullable ProviderType type(String name) {
        return types.stream()
                .filter(type -> type.name()
                        .equalsIgnoreCase(name.strip().replace('_', '-').replace('.', '-')))
                .findFirst()
                .orElse(null);
    }

    private static @Nullable URI url(@Nullable String text) {
        try {
            URI url = text == null ? null : new URI(text.strip());
            boolean web = url != null
                    && ("http".equalsIgnoreCase(url.getScheme()) || "https".equalsIgnoreCase(url.getScheme()));
            return url != null
                            && web
                            && Endpoint.hostOf(url).matches("[\\w.:\\[\\]-]+")
                            && url.getPort() <= 65_535
                            && url.getRawQuery() == null
                            && url.getRawFragment() == null
                            && url.getRawUserInfo() == null
                    ? url
                    : null;
        } catch (URISyntaxException malformed) {
            return null;
        }
    }

    private ProviderSettings entry(String name, ProviderProperties provider, String at) {
        // A pool of deployments needs no base URL besides its members'.
        boolean poolOnly = provider.baseUrl() == null
                && !provider.pool().isEmpty()
                && provider.pool().stream().allMatch(member -> url(member.baseUrl()) != null);
        URI url = url(poolOnly ? provider.pool().get(0).baseUrl() : provider.baseUrl());
        require(
                url != null || provider.baseUrl() == null,
                at + ".base-url",
                "it must be an http or https URL with no user, query or fragment");
        ProviderType type = provider.type() != null
                ? type(provider.type())
                : url != null ? requireNonNullElse(Endpoints.typeOf(url, types), ProviderTypes.AUTO) : type(name);
        if (type == null && provider.type() != null) {
            throw invalid(
                    at + ".type",
                    "it must be one of "
                            + types.stream().map(ProviderType::name).toList());
        }
        if (type == null || (url == null && type.hostPatterns().isEmpty())) {
            throw invalid(
                    at + ".base-url", "it is required unless the name or type is that of a provider with public hosts");
        }
        List<ProviderSettings.Account> accounts = each(
                provider.accounts(),
                at + ".accounts",
                (account, where) -> new ProviderSettings.Account(
                        Checks.accountName(account.name(), where + ".name"),
                        Set.copyOf(each(
                                account.apiKeys(),
                                where + ".api-keys",
                                (key, place) -> Credentials.digest(text(key, place)))),
                        ceilings(account.limits(), where + ".limits"),
                        models(account.models(), where + ".models")));
        distinct(
                accounts.stream()
                        .flatMap(account -> Stream.concat(Stream.of(account.name()), account.keyDigests().stream())),
                at + ".accounts",
                "a name or key");
        return new ProviderSettings(
                name(name, at),
                extend(type, provider, at),
                url,
                ceilings(provider.limits(), at + ".limits"),
                ceilings(provider.perAccount(), at + ".per-account"),
                ceilings(provider.perModel(), at + ".per-model"),
                accounts,
                models(provider.models(), at + ".models"),
                each(provider.repeatablePaths(), at + ".repeatable-paths", Checks::text),
                pool(provider.pool(), url != null || !type.hostPatterns().get(0).contains("*"), at + ".pool"));
    }

    private static ProviderType extend(ProviderType base, ProviderProperties provider, String at) {
        ProviderType type = provider.credentialHeader() == null
                ? base
                : base.credentialHeader(text(provider.credentialHeader(), at + ".credential-header"));
        if (provider.selfHosted() != null) {
            type = type.selfHosted(
                    provider.selfHosted() ? Math.max(ProviderTypes.FEW_SLOTS, type.selfHostedSlots()) : 0);
        }
        ProviderProperties.Charging charging = provider.charging();
        if (charging != null) {
            ChargingRule usual = type.charging();
            ChargingRule.Output output = requireNonNullElse(charging.output(), usual.output());
            require(
                    charging.outputFactor() == null
                            || output == ChargingRule.Output.GENERATED
                            || output == ChargingRule.Output.RESERVED,
                    at + ".charging.output-factor",
                    "it needs an output of generated or reserved");
            type = type.charging(new ChargingRule(
                    output,
                    requireNonNullElse(charging.cachedIsFree(), usual.cachedIsFree()),
                    positive(requireNonNullElse(charging.outputFactor(), 1.0), at + ".charging.output-factor")));
        }
        for (LimitHeaders limit : each(
                provider.headers(),
                at + ".headers",
                (headers, where) -> new LimitHeaders(
                        headers.unit(),
                        Ticker.duration(seconds(headers.window(), where + ".window")),
                        headers.refill(),
                        headers.limit(),
                        text(headers.remaining(), where + ".remaining"),
                        headers.reset(),
                        headers.resetFormat()))) {
            type = type.limit(limit);
        }
        for (int i = 0; i < provider.errorCodes().size(); i++) {
            ProviderProperties.ErrorCode error = provider.errorCodes().get(i);
            String where = at + ".error-codes[" + i + "]";
            if (error.kind() == null
                    || error.kind() == Diagnosis.Kind.SUCCESS
                    || error.kind() == Diagnosis.Kind.UNREACHABLE) {
                throw invalid(where + ".kind", "it must be the class of an error that a provider sends");
            }
            type = type.errorCode(text(error.code(), where + ".code"), error.kind());
        }
        return type;
    }

    private static List<ProviderSettings.Model> models(List<ProviderProperties.Model> properties, String at) {
        List<ProviderSettings.Model> models = each(
                properties,
                at,
                (model, where) -> new ProviderSettings.Model(
                        Names.clean(text(model.name(), where + ".name")),
                        Set.copyOf(each(
                                model.members(),
                                where + ".members",
                                (member, place) -> Names.clean(text(member, place)))),
                        ceilings(model.limits(), where + ".limits")));
        distinct(
                models.stream()
                        .flatMap(model -> Stream.concat(Stream.of(model.name()), model.members().stream())
                                .distinct()),
                at,
                "a model");
        return models;
    }

    static Ceilings ceilings(ProviderProperties.Limits limits, String at) {
        return new Ceilings(
                limits.requests() == null ? null : positive(limits.requests(), at + ".requests"),
                limits.tokens() == null ? null : positive(limits.tokens(), at + ".tokens"),
                seconds(limits.period(), at + ".period"),
                seconds(limits.burst(), at + ".burst"),
                limits.concurrent() == null ? null : positive(limits.concurrent(), at + ".concurrent"),
                each(limits.also(), at + ".also", (more, where) -> {
                    require(
                            limits.also().size() <= MOST_PERIODS,
                            at + ".also",
                            "it may list at most " + MOST_PERIODS + " periods");
                    require(more.requests() != null || more.tokens() != null, where, "it needs requests or tokens");
                    if (more.period() == null
                            || (more.period().equals(limits.period())
                                    && (limits.requests() != null || limits.tokens() != null))
                            || limits.also().stream()
                                            .filter(other -> Objects.equals(other.period(), more.period()))
                                            .count()
                                    > 1) {
                        throw invalid(where + ".period", "it is required, and must differ from the other periods");
                    }
                    return ceilings(
                            new ProviderProperties.Limits(
                                    more.requests(), more.tokens(), more.period(), more.burst(), null, List.of()),
                            where);
                }));
    }

    private static List<ProviderSettings.Member> pool(
            List<ProviderProperties.Member> properties, boolean hasHost, String at) {
        List<ProviderSettings.Member> pool = each(properties, at, (member, where) -> {
            URI url = url(member.baseUrl());
            require(
                    url != null || (member.baseUrl() == null && hasHost),
                    where + ".base-url",
                    "it must be an http or https URL with no user, query or fragment");
            // Or a call for any model of the key would be sent to this one.
            require(
                    member.model() != null || properties.stream().allMatch(other -> other.model() == null),
                    where + ".model",
                    "it is required, since another member names a model");
            return new ProviderSettings.Member(
                    text(member.apiKey(), where + ".api-key"),
                    url,
                    member.model() == null ? null : text(member.model(), where + ".model"),
                    Checks.headers(member.headers(), where + ".headers"));
        });
        require(pool.size() <= MOST_MEMBERS, at, "it may have at most " + MOST_MEMBERS + " members");
        require(Set.copyOf(pool).size() == pool.size(), at, "a member appears twice");
        return pool;
    }

    private static void distinct(Stream<String> values, String property, String what) {
        require(values.allMatch(new HashSet<String>()::add), property, what + " appears twice");
    }
}
