package dev.ratelimit.internal.call;

import org.jspecify.annotations.Nullable;

/**
 * Whose quota a request draws on at an endpoint.
 *
 * @param account null if it cannot be seen
 * @param variant a service tier or speed that is metered apart
 * @param path for a request that runs no model, whose route may have a quota of its own
 */
record Addressee(
        @Nullable String account,
        @Nullable String model,
        @Nullable String variant,
        @Nullable String path) {}
