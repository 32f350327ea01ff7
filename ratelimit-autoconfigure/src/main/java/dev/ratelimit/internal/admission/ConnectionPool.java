package dev.ratelimit.internal.admission;

/**
 * The connections that one client may have open to one host. A call that got none would queue inside the client, out
 * of sight and out of order.
 *
 * @param owner the client's own pool, which tells one from another
 * @param onEventLoops whether a few threads do all of the client's work
 */
public record ConnectionPool(Object owner, int size, boolean onEventLoops) {

    public ConnectionPool(Object owner, int size) {
        this(owner, size, false);
    }
}
