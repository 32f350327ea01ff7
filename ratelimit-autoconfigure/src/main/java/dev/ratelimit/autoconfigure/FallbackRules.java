package dev.ratelimit.autoconfigure;

import static dev.ratelimit.autoconfigure.Checks.each;
import static dev.ratelimit.autoconfigure.Checks.invalid;
import static dev.ratelimit.autoconfigure.Checks.require;
import static dev.ratelimit.autoconfigure.Checks.text;

import dev.ratelimit.internal.call.Endpoint;
import dev.ratelimit.internal.call.FallbackRule;
import dev.ratelimit.internal.call.ProviderSettings;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Checks {@code ratelimit.fallbacks}: known providers, consent to cross between them, and no cycle. */
final class FallbackRules {

    /** Types that say nothing of whose server it is. */
    private static final Set<String> ANYONES = Set.of("auto", "litellm", "ollama", "vllm", "llama-cpp");

    private FallbackRules() {}

    static List<FallbackRule> of(List<FallbackProperties> properties, Providers providers) {
        List<FallbackRule> rules = each(properties, "fallbacks", (rule, at) -> {
            ProviderSettings from = provider(providers, rule.provider(), at + ".provider");
            require(!rule.when().isEmpty(), at + ".when", "it must list some of wait, overload, open-breaker, quota");
            require(!rule.alternatives().isEmpty(), at + ".alternatives", "it must list at least one");
            return new FallbackRule(
                    from.name(),
                    rule.model() == null ? null : text(rule.model(), at + ".model"),
                    rule.when(),
                    Checks.secondsOrZero(rule.waitAbove(), at + ".wait-above"),
                    each(
                            rule.alternatives(),
                            at + ".alternatives",
                            (alternative, where) -> alternative(from, alternative, where, providers)));
        });
        for (int i = 0; i < rules.size(); i++) {
            follow(rules, List.of(i), rules.get(i).model());
        }
        return rules;
    }

    private static FallbackRule.Alternative alternative(
            ProviderSettings from, FallbackProperties.Alternative alternative, String at, Providers providers) {
        ProviderSettings to = provider(providers, alternative.provider(), at + ".provider");
        require(
                // A host that only matches a pattern is the caller's choice, and must not get the alternative's key.
                to.baseUrl() != null
                        || (to.name().equals(from.name())
                                && !to.type().hostPatterns().getFirst().contains("*")),
                at + ".provider",
                "it must be an entry with a base-url");
        boolean sameCompany = from.type().name().equals(to.type().name())
                && (!ANYONES.contains(to.type().name()) || host(from).equals(host(to)));
        require(
                sameCompany || alternative.crossProvider(),
                at + ".cross-provider",
                "it must be true to send prompts from '" + from.name() + "' to '" + to.name()
                        + "', which may be another company");
        return new FallbackRule.Alternative(
                to.name(),
                alternative.apiKey() == null && ANYONES.contains(to.type().name())
                        ? null
                        : text(alternative.apiKey(), at + ".api-key"),
                alternative.model() == null ? null : text(alternative.model(), at + ".model"),
                Checks.headers(alternative.headers(), at + ".headers"),
                providers.credentialHeaders.get(to.name()),
                alternative.capabilities().contains(FallbackProperties.Capability.TOOLS),
                alternative.capabilities().contains(FallbackProperties.Capability.ATTACHMENTS));
    }

    private static String host(ProviderSettings provider) {
        return provider.baseUrl() == null ? provider.name() : Endpoint.hostOf(provider.baseUrl());
    }

    private static ProviderSettings provider(Providers providers, @Nullable String name, String property) {
        ProviderSettings provider = providers.find(text(name, property));
        if (provider == null) {
            throw invalid(property, "it must be an entry of ratelimit.providers, or a type with public hosts");
        }
        return provider;
    }

    /** A null model stands for any. */
    private static void follow(List<FallbackRule> rules, List<Integer> trail, @Nullable String model) {
        FallbackRule rule = rules.get(trail.getLast());
        for (FallbackRule.Alternative alternative : rule.alternatives()) {
            String next = alternative.model() != null ? alternative.model() : model;
            for (int i = 0; i < rules.size(); i++) {
                FallbackRule other = rules.get(i);
                String reached = next != null ? next : other.model();
                if (other.appliesTo(alternative.provider(), reached)) {
                    require(
                            !trail.contains(i),
                            "fallbacks[" + i + "]",
                            "the rules form a cycle through '" + other.provider()
                                    + "'; narrow a rule with its model, or give the alternative its own provider entry");
                    follow(rules, Stream.concat(trail.stream(), Stream.of(i)).toList(), reached);
                }
            }
        }
    }
}
