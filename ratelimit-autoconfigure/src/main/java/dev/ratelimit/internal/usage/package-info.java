/** What tenants and the application have used, and what that costs. */
@NullMarked
package dev.ratelimit.internal.usage;

import org.jspecify.annotations.NullMarked;
