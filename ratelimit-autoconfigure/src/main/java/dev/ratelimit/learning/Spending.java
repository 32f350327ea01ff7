package dev.ratelimit.learning;

import dev.ratelimit.budget.Cost;
import dev.ratelimit.budget.Demand;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.Unit;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.ObjDoubleConsumer;

/** A read-only view of what a scope, and any that share its quota, have sent. */
record Spending(TokenCosts costs, AttemptLog log, List<Spending> siblings) {

    /** Visits each attempt from this time on, in order, with what it took. */
    void forEach(Unit unit, Moment from, ObjDoubleConsumer<Sent> action) {
        if (siblings.isEmpty()) {
            log.since(from).forEach(sent -> action.accept(sent, costs.taken(sent, unit)));
            return;
        }
        List<Sent> all = new ArrayList<>(log.since(from));
        siblings.forEach(sibling -> sibling.forEach(
                unit,
                from,
                (sent, amount) -> all.add(Sent.load(0, sent.at(), sent.at(), Demand.NONE, Cost.only(unit, amount)))));
        all.sort(Comparator.comparing(Sent::at));
        all.forEach(sent -> action.accept(sent, costs.taken(sent, unit)));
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

    Spending with(List<Spending> others) {
        return new Spending(costs, log, others);
    }
}
