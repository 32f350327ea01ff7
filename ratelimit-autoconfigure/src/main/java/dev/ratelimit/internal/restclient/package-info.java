/** Translates between RestClient and the attempt loop. */
@NullMarked
package dev.ratelimit.internal.restclient;

import org.jspecify.annotations.NullMarked;
