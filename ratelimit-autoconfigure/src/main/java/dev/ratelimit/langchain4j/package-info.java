/** Translates between LangChain4j and the WebClient filter. */
@NullMarked
package dev.ratelimit.langchain4j;

import org.jspecify.annotations.NullMarked;
