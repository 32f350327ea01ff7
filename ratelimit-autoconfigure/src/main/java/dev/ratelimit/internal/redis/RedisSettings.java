package dev.ratelimit.internal.redis;

/**
 * How the store uses Redis. Times are seconds.
 *
 * @param application keeps tenants apart from other applications' of the same prefix; empty to share them
 * @param expectedInstances the share to assume while Redis has never been reached
 */
public record RedisSettings(String prefix, String application, double timeout, double lease, int expectedInstances) {}
