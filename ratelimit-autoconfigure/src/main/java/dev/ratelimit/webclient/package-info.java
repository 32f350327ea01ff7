/** Translates between WebClient and the attempt loop. */
@NullMarked
package dev.ratelimit.webclient;

import org.jspecify.annotations.NullMarked;
