package dev.ratelimit.internal.call;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Scope;
import dev.ratelimit.internal.admission.ScopeSpec;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Ceilings;
import dev.ratelimit.internal.provider.Credentials;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.provider.LimitReader;
import java.net.URI;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One base URL of a provider, and the way from a request to its scope. */
public final class Endpoint {

    final ProviderSettings settings;
    final String baseUrl;
    final String pathPrefix;
    final LimitReader limits;
    final Partitions partitions = new Partitions();

    /** Whether the configuration or the provider's type names this very host. Only then may a configured key go to it. */
    final boolean trusted;

    /** Whether any request has ever reached it. Until then, it is likelier to be misnamed or not started than to be down. */
    volatile boolean reached;

    private final String scheme;
    private final String host;
    private final int port;
    private final int serverSlots;
    private final String authority;
    /** Tells apart the public hosts of one provider, whose quotas are separate; empty for its main one. */
    private final String site;

    /** The latest scope for each hash of account and model, so that a batch's calls share one. Races are harmless. */
    private final @Nullable KnownScope[] scopes = new KnownScope[64];

    private record KnownScope(
            @Nullable String account,
            @Nullable String model,
            @Nullable String variant,
            ScopeSpec spec) {}

    Endpoint(ProviderSettings settings, URI base, String site, boolean trusted) {
        this.trusted = trusted;
        this.settings = settings;
        this.scheme = base.getScheme().toLowerCase(Locale.ROOT);
        this.host = hostOf(base);
        this.port = portOf(base);
        this.authority = host + ":" + port;
        this.pathPrefix = prefixOf(base);
        this.baseUrl = normalised(base);
        this.limits = new LimitReader(settings.type());
        this.site = site;
        // A type's public hosts are somebody else's servers.
        boolean own = settings.type().selfHostedSlots() > 0
                && settings.type().hostPatterns().stream().noneMatch(host::equals);
        this.serverSlots = own ? settings.type().selfHostedSlots() : Budget.UNCAPPED;
    }

    /** One spelling for each base URL. */
    public static String normalised(URI base) {
        String scheme = base.getScheme().toLowerCase(Locale.ROOT);
        int port = portOf(base);
        return scheme + "://" + hostOf(base) + (port == (scheme.equals("https") ? 443 : 80) ? "" : ":" + port)
                + prefixOf(base);
    }

    static String site(URI base) {
        return Names.cleanPart(normalised(base).replaceFirst("^\\w+://", ""));
    }

    private static String prefixOf(URI base) {
        return requireNonNullElse(base.getRawPath(), "").replaceAll("/+$", "");
    }

    /** Empty without a host. {@link URI} finds none in a name with an underscore, which containers often have. */
    public static String hostOf(URI uri) {
        String host = uri.getHost() != null
                ? uri.getHost()
                : requireNonNullElse(uri.getRawAuthority(), "").replaceAll("^.*@|:\\d*$", "");
        return host.toLowerCase(Locale.ROOT);
    }

    public static int portOf(URI uri) {
        if (uri.getHost() == null
                && uri.getRawAuthority() != null
                && uri.getRawAuthority().matches(".*:\\d{1,5}")) {
            return Integer.parseInt(
                    uri.getRawAuthority().substring(uri.getRawAuthority().lastIndexOf(':') + 1));
        }
        return uri.getPort() >= 0 ? uri.getPort() : "https".equalsIgnoreCase(uri.getScheme()) ? 443 : 80;
    }

    String host() {
        return host;
    }

    /** For a URI of this host. */
    boolean covers(URI uri) {
        String path = requireNonNullElse(uri.getRawPath(), "");
        return scheme.equalsIgnoreCase(uri.getScheme())
                && port == portOf(uri)
                && path.startsWith(pathPrefix)
                && (path.length() == pathPrefix.length() || path.charAt(pathPrefix.length()) == '/');
    }

    /** {@code variant} is a service tier or a partition, which has a scope of its own. */
    ScopeSpec spec(@Nullable String account, @Nullable String model, @Nullable String variant) {
        int place = Objects.hash(account, model, variant) & (scopes.length - 1);
        KnownScope known = scopes[place];
        if (known == null
                || !Objects.equals(known.account, account)
                || !Objects.equals(known.model, model)
                || !Objects.equals(known.variant, variant)) {
            known = new KnownScope(account, model, variant, scope(account, model, variant));
            scopes[place] = model == null || model.length() <= Names.LONGEST ? known : null;
        }
        return known.spec;
    }

    private ScopeSpec scope(@Nullable String account, @Nullable String model, @Nullable String variant) {
        ProviderSettings.Account rule = null;
        for (ProviderSettings.Account candidate : settings.accounts()) {
            rule = candidate.name().equals(account)
                            || Names.cleanPart(candidate.name()).equals(account)
                    ? candidate
                    : rule;
        }
        String modelName = model == null ? Scope.NONE : Names.clean(model);
        String metered = variant == null ? modelName : modelName + "+" + variant;
        ProviderSettings.Model ownRule = find(rule, metered);
        ProviderSettings.Model modelRule = ownRule != null ? ownRule : find(rule, modelName);
        String known = rule != null ? rule.name() : account != null ? account : Scope.NONE;
        Scope scope = new Scope(
                settings.name(),
                site.isEmpty() || known.equals(site) ? known : known + "@" + site,
                ownRule != null ? ownRule.name() : modelRule != null ? modelRule.name() + "+" + variant : metered);
        Ceilings modelLimits = modelRule != null && !modelRule.limits().isEmpty()
                ? modelRule.limits()
                : model == null ? Ceilings.NONE : settings.perModel();
        return new ScopeSpec(
                scope,
                baseUrl,
                authority,
                account != null,
                settings.type().chargingOf(modelName),
                model == null ? Budget.UNCAPPED : serverSlots,
                settings.limits(),
                rule != null && !rule.limits().isEmpty() ? rule.limits() : settings.perAccount(),
                modelLimits);
    }

    @Nullable
    String account(@Nullable String credential, String rawPath, HeaderView headers) {
        if (credential == null || Credentials.isShortLived(credential)) {
            String resource = Credentials.resource(settings.type(), host, rawPath, headers);
            return resource == null ? null : Names.cleanPart(resource);
        }
        String digest = Credentials.digest(credential);
        for (ProviderSettings.Account account : settings.accounts()) {
            if (account.keyDigests().contains(digest)) {
                return account.name();
            }
        }
        // One key can act for several organisations, projects or workspaces, each with its own quota.
        String organisation = headers.first("OpenAI-Organization");
        String project = headers.first("OpenAI-Project");
        project = project != null ? project : headers.first("anthropic-workspace-id");
        return organisation == null && project == null
                ? digest
                : Credentials.digest(digest + "\n" + organisation + "\n" + project);
    }

    private ProviderSettings.@Nullable Model find(ProviderSettings.@Nullable Account account, String model) {
        ProviderSettings.Model own = account == null ? null : find(account.models(), model);
        return own != null ? own : find(settings.models(), model);
    }

    private static ProviderSettings.@Nullable Model find(List<ProviderSettings.Model> rules, String model) {
        for (ProviderSettings.Model rule : rules) {
            if (rule.name().equals(model) || rule.members().contains(model)) {
                return rule;
            }
        }
        return null;
    }

    boolean isRepeatable(String rawPath) {
        for (String suffix : settings.repeatablePaths()) {
            if (rawPath.endsWith(suffix)) {
                return true;
            }
        }
        return false;
    }
}
