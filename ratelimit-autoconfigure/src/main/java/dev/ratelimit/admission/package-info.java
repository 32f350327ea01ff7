/** Decides when a call may go: one queue per scope, pacing, slots, the breaker and the cause of each wait. */
@NullMarked
package dev.ratelimit.admission;

import org.jspecify.annotations.NullMarked;
