/** The public API: per-call options, outcomes, the exception and the listener. */
@NullMarked
package dev.ratelimit;

import org.jspecify.annotations.NullMarked;
