/** Shares budgets between instances through Redis. */
@NullMarked
package dev.ratelimit.redis;

import org.jspecify.annotations.NullMarked;
