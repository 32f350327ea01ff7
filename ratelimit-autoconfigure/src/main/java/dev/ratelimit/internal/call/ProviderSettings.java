package dev.ratelimit.internal.call;

import dev.ratelimit.internal.budget.Ceilings;
import dev.ratelimit.provider.ProviderType;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One provider as the user configured it.
 *
 * @param baseUrl null for the public hosts of its type
 * @param perAccount limits of each account that has no rule
 * @param perModel limits of each model that has no rule
 * @param repeatablePaths path suffixes that may be sent again after an unknown outcome
 */
public record ProviderSettings(
        String name,
        ProviderType type,
        @Nullable URI baseUrl,
        Ceilings limits,
        Ceilings perAccount,
        Ceilings perModel,
        List<Account> accounts,
        List<Model> models,
        List<String> repeatablePaths,
        List<Member> pool) {

    /** One of several equal keys or deployments. Without a base URL it has the provider's, and without a model the call's. */
    public record Member(
            String apiKey, @Nullable URI baseUrl, @Nullable String model, Map<String, String> headers) {

        @Override
        public String toString() {
            return "Member[" + baseUrl + "]";
        }
    }

    /** A named account and the digests of the keys that share its quota. */
    public record Account(String name, Set<String> keyDigests, Ceilings limits, List<Model> models) {}

    /** A model, or a pool of models that share one quota. */
    public record Model(String name, Set<String> members, Ceilings limits) {}

    public static ProviderSettings of(String name, ProviderType type, @Nullable URI baseUrl) {
        return new ProviderSettings(
                name,
                type,
                baseUrl,
                Ceilings.NONE,
                Ceilings.NONE,
                Ceilings.NONE,
                List.of(),
                List.of(),
                List.of(),
                List.of());
    }
}
