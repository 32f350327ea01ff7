/** Connects Spring AI's models to the transports, and keeps its retries and threads out of the way. */
@NullMarked
package dev.ratelimit.internal.springai;

import org.jspecify.annotations.NullMarked;
