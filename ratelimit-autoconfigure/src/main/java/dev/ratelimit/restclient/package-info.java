/** Translates between RestClient and the attempt loop. */
@NullMarked
package dev.ratelimit.restclient;

import org.jspecify.annotations.NullMarked;
