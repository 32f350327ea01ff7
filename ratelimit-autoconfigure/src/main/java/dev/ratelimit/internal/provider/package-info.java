/** What differs between providers: headers, errors, usage and charging rules. */
@NullMarked
package dev.ratelimit.internal.provider;

import org.jspecify.annotations.NullMarked;
