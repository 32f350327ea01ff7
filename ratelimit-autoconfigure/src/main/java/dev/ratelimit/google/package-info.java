/** Google's Gen AI SDK, for Gemini and Vertex. */
@NullMarked
package dev.ratelimit.google;

import org.jspecify.annotations.NullMarked;
