/** Translates between LangChain4j and the WebClient filter. */
@NullMarked
package dev.ratelimit.internal.langchain4j;

import org.jspecify.annotations.NullMarked;
