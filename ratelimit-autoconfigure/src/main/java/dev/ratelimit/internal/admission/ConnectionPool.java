package dev.ratelimit.internal.admission;

/**
 * The connections that one client may have open to one host. A call that got none would queue inside the client, out
 * of sight and out of order.
 *
 * @param owner the client's own pool, which tells one from another
 */
public record ConnectionPool(Object owner, int size) {}
