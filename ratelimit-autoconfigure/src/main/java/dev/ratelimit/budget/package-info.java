/** What is left of each limit. Every step takes the time, in seconds, as an argument; callers hold the lock. */
@NullMarked
package dev.ratelimit.budget;

import org.jspecify.annotations.NullMarked;
