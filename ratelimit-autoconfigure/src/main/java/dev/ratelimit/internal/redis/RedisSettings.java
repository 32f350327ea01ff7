package dev.ratelimit.internal.redis;

/**
 * How the store uses Redis. Times are seconds.
 *
 * @param expectedInstances the share to assume while Redis has never been reached
 */
public record RedisSettings(String prefix, double timeout, double lease, int expectedInstances) {}
