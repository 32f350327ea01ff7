/** Estimators: pure steps from what answers showed to limits. Only the learner and its log keep state. */
@NullMarked
package dev.ratelimit.internal.learning;

import org.jspecify.annotations.NullMarked;
