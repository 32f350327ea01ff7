package dev.ratelimit.internal.usage;

import dev.ratelimit.TenantLimits;

/** Whoever has an account in the ledger. Its caps may change while its calls wait. */
public interface Tenant {

    /** Empty for the application as a whole. */
    String name();

    /** Stands for its name, in the log and in a store. */
    String digest();

    TenantLimits limits();

    /** Whether its caps may be replaced at run time, by ones over other periods. */
    boolean hasPlan();
}
