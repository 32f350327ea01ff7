/** Translates between OkHttp, which openai-java and Spring AI use, and the attempt loop. */
@NullMarked
package dev.ratelimit.okhttp;

import org.jspecify.annotations.NullMarked;
