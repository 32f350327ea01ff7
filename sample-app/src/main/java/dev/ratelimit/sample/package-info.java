/** A batch without and with the starter, and a live page, against an embedded provider. */
@NullMarked
package dev.ratelimit.sample;

import org.jspecify.annotations.NullMarked;
