package dev.ratelimit.internal.admission;

import dev.ratelimit.internal.budget.Ceilings;

/**
 * A tenant that has caps.
 *
 * @param digest stands for its name, in the log and in a store
 */
public record Tenant(String digest, Ceilings caps) {}
