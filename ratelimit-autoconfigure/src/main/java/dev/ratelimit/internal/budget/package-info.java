/** Limits and what is left of them, with the time as an argument. It knows nothing of where their numbers came from. */
@NullMarked
package dev.ratelimit.internal.budget;

import org.jspecify.annotations.NullMarked;
