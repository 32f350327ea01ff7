package dev.ratelimit.testkit;

/** The fake provider's arithmetic without its server, for tests on a virtual clock. */
public final class BareEnforcer extends Enforcer {

    public BareEnforcer(Dialect dialect, Quota quota, double now) {
        super(dialect, quota, now);
    }
}
