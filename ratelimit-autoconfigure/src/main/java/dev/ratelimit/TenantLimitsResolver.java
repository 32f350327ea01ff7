package dev.ratelimit;

import org.jspecify.annotations.Nullable;

/** Declare one as a bean to give tenants their caps at run time, such as from their plan in a database. */
@FunctionalInterface
public interface TenantLimitsResolver {

    /**
     * Runs on a thread of its own, and may block or throw. It is asked again every few seconds while the tenant makes
     * calls, and its last answer stands until it gives another.
     *
     * @return null for the caps in the configuration
     */
    @Nullable
    TenantLimits resolve(String tenant);
}
