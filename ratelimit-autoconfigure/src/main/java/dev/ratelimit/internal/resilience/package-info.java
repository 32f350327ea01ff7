/** Takes every permit through the application's Resilience4j registries, and offers budgets there as rate limiters and bulkheads. */
@NullMarked
package dev.ratelimit.internal.resilience;

import org.jspecify.annotations.NullMarked;
