package dev.ratelimit.internal.call;

import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

/**
 * Which quota each route of an API draws on, as its answers have shown: GitHub's search apart from the rest, or an
 * IETF partition. A route is the first part of a path, or the first two where one is not enough.
 */
final class Partitions {

    /** Past this many routes, further ones count as the main quota's. */
    private static final int MOST_ROUTES = 4096;

    /** For a route whose answers disagree, so that its path tells nothing. */
    private static final String MIXED = "?";

    private final Map<String, String> byRoute = new ConcurrentHashMap<>();

    /** Empty for the main quota. */
    String of(String account, String path) {
        String known = byRoute.isEmpty()
                ? ""
                : byRoute.getOrDefault(route(account, path, 2), byRoute.getOrDefault(route(account, path, 1), ""));
        return known.equals(MIXED) ? "" : known;
    }

    void seen(String account, String path, String partition) {
        if (!partition.isEmpty() && byRoute.size() < MOST_ROUTES) {
            String name = Names.cleanPart(partition);
            String wide = byRoute.putIfAbsent(route(account, path, 1), name);
            if (wide != null && (!wide.equals(name) || byRoute.containsKey(route(account, path, 2)))) {
                byRoute.merge(route(account, path, 2), name, (earlier, now) -> earlier.equals(now) ? now : MIXED);
            }
        }
    }

    private static String route(String account, String path, int parts) {
        return Names.clean(account
                + parts
                + Arrays.stream(path.split("/", parts + 2)).limit(parts + 1L).collect(Collectors.joining("/")));
    }
}
