package dev.ratelimit.internal.call;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.provider.RequestNeeds;
import dev.ratelimit.internal.provider.Route;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Applies the user's fallback rules: finds the alternatives that may take a request. */
final class Fallbacks {

    private final List<FallbackRule> rules;
    private final Endpoints endpoints;

    Fallbacks(List<FallbackRule> rules, Endpoints endpoints) {
        this.rules = rules;
        this.endpoints = endpoints;
    }

    void attach(Destination own, Route route, String path, ByteBuffer body) {
        if (!rules.isEmpty() && ruleOf(own) != null) {
            RequestNeeds needs = RequestNeeds.of(path, body);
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
}
