/** Whether and when to send again. Spring Retry's types stay inside this package. */
@NullMarked
package dev.ratelimit.internal.retry;

import org.jspecify.annotations.NullMarked;
