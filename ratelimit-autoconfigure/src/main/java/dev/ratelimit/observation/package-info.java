/** Meters, traces, health and the Actuator endpoint. */
@NullMarked
package dev.ratelimit.observation;

import org.jspecify.annotations.NullMarked;
