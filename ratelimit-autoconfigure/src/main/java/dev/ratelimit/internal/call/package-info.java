/** The one attempt loop that all transports share, blocking or not. */
@NullMarked
package dev.ratelimit.internal.call;

import org.jspecify.annotations.NullMarked;
