/** The AWS SDK's clients for Bedrock's runtime. */
@NullMarked
package dev.ratelimit.bedrock;

import org.jspecify.annotations.NullMarked;
