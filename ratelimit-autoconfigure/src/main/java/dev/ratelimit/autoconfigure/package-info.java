/** Properties and wiring; the only package that knows Boot's conditions. */
@NullMarked
package dev.ratelimit.autoconfigure;

import org.jspecify.annotations.NullMarked;
