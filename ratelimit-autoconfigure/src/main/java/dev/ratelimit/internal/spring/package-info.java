/** What the transports for Spring's two HTTP clients share. */
@NullMarked
package dev.ratelimit.internal.spring;

import org.jspecify.annotations.NullMarked;
