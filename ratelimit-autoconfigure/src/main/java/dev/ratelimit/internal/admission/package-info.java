/** Decides which waiting call goes next, and knows why the others wait. It knows nothing of callers, transports or meters. */
@NullMarked
package dev.ratelimit.internal.admission;

import org.jspecify.annotations.NullMarked;
