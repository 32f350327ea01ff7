package dev.ratelimit.internal.resilience;

/**
 * Marks the thread while admission asks the registries' entries. It has taken from the budgets already, so our own
 * entries then only publish their events, also when a decorator of the application's passes the question on to them.
 */
final class Admitting {

    private static final ScopedValue<Boolean> NOW = ScopedValue.newInstance();

    private Admitting() {}

    static void run(Runnable asking) {
        ScopedValue.where(NOW, true).run(asking);
    }

    static boolean isUnderWay() {
        return NOW.isBound();
    }
}
