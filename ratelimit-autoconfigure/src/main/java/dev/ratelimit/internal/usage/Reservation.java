package dev.ratelimit.internal.usage;

import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Demand;

/**
 * What a call holds of caps while it runs. Only what it has really used is charged.
 *
 * @param least its prompt alone. That has to fit, so the last of a cap can be used
 * @param expected what it takes from a paced cap
 * @param most what it keeps from other calls, so that a cap is passed by one answer at most
 */
public record Reservation(Amounts least, Amounts expected, Amounts most) {
    public static final Reservation NONE = new Reservation(Amounts.NONE, Amounts.NONE, Amounts.NONE);

    /** A call counts as a request only once, however often it is sent. */
    public static Reservation of(Demand demand, Cost estimate, Price price, boolean runsModel, boolean firstAttempt) {
        long requests = firstAttempt ? demand.requests() : 0;
        // A call whose size is unknown must not pass a spent cap.
        long input = Math.max(runsModel ? 1 : 0, (long) Math.ceil(demand.input()));
        return new Reservation(
                price.of(requests, input, 0, 0),
                price.of(requests, input, 0, (long) estimate.output()),
                price.of(requests, input, 0, (long) Math.max(estimate.output(), demand.outputCap())));
    }
}
