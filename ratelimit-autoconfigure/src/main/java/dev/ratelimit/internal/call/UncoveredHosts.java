package dev.ratelimit.internal.call;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.provider.Route;
import java.net.URI;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Mentions, once each, the hosts that get model calls and are not covered. */
final class UncoveredHosts {

    private static final Logger LOG = LoggerFactory.getLogger(UncoveredHosts.class);
    private static final int MOST_HOSTS = 20;

    private final Set<String> mentioned = ConcurrentHashMap.newKeySet();

    void mention(URI uri, HeaderView headers) {
        if (mentioned.size() >= MOST_HOSTS
                || uri.getScheme() == null
                || !Route.looksLikeModelCall(requireNonNullElse(uri.getRawPath(), ""), headers)) {
            return;
        }
        String url = Endpoint.normalised(uri.resolve("/"));
        if (mentioned.add(url)) {
            LOG.info(
                    "Model calls to {} are not paced. To cover them, add: ratelimit.providers.{}.base-url={}",
                    url,
                    (Endpoint.hostOf(uri) + "-" + Endpoint.portOf(uri)).replaceAll("[^a-z\\d]+", "-"),
                    url);
        }
    }
}
