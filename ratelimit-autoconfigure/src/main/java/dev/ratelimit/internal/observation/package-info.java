/** Meters, traces, health and the Actuator endpoint. */
@NullMarked
package dev.ratelimit.internal.observation;

import org.jspecify.annotations.NullMarked;
