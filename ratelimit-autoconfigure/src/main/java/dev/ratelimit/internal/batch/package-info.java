/** Runs jobs over many items, as many at once as keep the provider's limit busy. */
@NullMarked
package dev.ratelimit.internal.batch;

import org.jspecify.annotations.NullMarked;
