/** Translates between anthropic-java and the attempt loop. */
@NullMarked
package dev.ratelimit.anthropic;

import org.jspecify.annotations.NullMarked;
