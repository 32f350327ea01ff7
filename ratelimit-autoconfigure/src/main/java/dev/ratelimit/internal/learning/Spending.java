package dev.ratelimit.internal.learning;

import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Moment;
import java.util.function.ObjDoubleConsumer;

/** A read-only view of what a scope has sent. */
record Spending(TokenCosts costs, AttemptLog log) {

    /** Visits each attempt from this time on, in order, with what it took. */
    void forEach(Unit unit, Moment from, ObjDoubleConsumer<Sent> action) {
        log.since(from).forEach(sent -> action.accept(sent, costs.taken(sent, unit)));
    }

    /** What was taken after one time, up to and including another. */
    double between(Unit unit, Moment from, Moment to) {
        double[] sum = {0};
        forEach(
                unit,
                from,
                (sent, amount) ->
                        sum[0] += sent.at().isAfter(from) && !sent.at().isAfter(to) ? amount : 0);
        return sum[0];
    }
}
