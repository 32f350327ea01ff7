/** A provider that really enforces limits, for tests. It needs WireMock, and shares no code with the limiter. */
@NullMarked
package dev.ratelimit.testkit;

import org.jspecify.annotations.NullMarked;
