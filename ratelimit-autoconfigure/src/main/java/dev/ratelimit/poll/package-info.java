/** Checks on long-running jobs, politely. */
@NullMarked
package dev.ratelimit.poll;

import org.jspecify.annotations.NullMarked;
