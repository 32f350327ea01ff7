package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import dev.ratelimit.Scope;
import dev.ratelimit.budget.Pause;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** What an operator can see of admission, and do to it. */
public final class Controls {

    private final Admission admission;

    public Controls(Admission admission) {
        this.admission = admission;
    }

    public List<ScopeView> scopes(Predicate<Scope> filter, int most) {
        return admission.read(() -> lanes(filter)
                .sorted(Comparator.comparingInt((Lane lane) -> -lane.room.size())
                        .thenComparingDouble(lane -> -lane.usedAt))
                .limit(most)
                .map(lane -> ScopeView.of(lane, admission.now))
                .toList());
    }

    public long count(Predicate<Scope> filter) {
        return admission.read(() -> lanes(filter).count());
    }

    /** Scopes that fail fast for billing or a spent quota. */
    public long blocked() {
        return admission.read(() -> lanes(scope -> true)
                .map(lane -> lane.forecast.block(admission.now))
                .filter(block -> block != null && block.why() != Pause.Why.LONG_HINT)
                .count());
    }

    /** Base URLs whose breaker is open. */
    public List<String> outages() {
        return admission.read(() -> admission.lanes.breakers.values().stream()
                .filter(Breaker::isOpen)
                .map(breaker -> breaker.baseUrl)
                .sorted()
                .toList());
    }

    public int queueDepth(Priority priority) {
        return admission.waiting(priority);
    }

    /** Seconds that the oldest call of this priority has been waiting. */
    public double queueAge(Priority priority) {
        return admission.read(() -> admission.backlog.age(priority, admission.now));
    }

    /** The fuller of the queue's two bounds, from 0 to 1. */
    public double queueUsage() {
        return admission.read(admission.backlog::usage);
    }

    public int pause(Predicate<Scope> filter, Duration duration) {
        return change(
                filter,
                lane -> lane.budgets.get(0).pause().start(Pause.Why.OPERATOR, Ticker.seconds(duration), admission.now));
    }

    public int resume(Predicate<Scope> filter) {
        return change(filter, this::lift);
    }

    public int reset(Predicate<Scope> filter) {
        return change(filter, lane -> {
            lift(lane);
            lane.answers.learner.reset(admission.now);
            lane.breaker.circuit.reset();
            lane.ledger.reset();
        });
    }

    private void lift(Lane lane) {
        lane.budgets.forEach(budget -> budget.pause().lift(admission.now));
        lane.answers.learner.restart(admission.now);
        lane.answers.progressAt = admission.now;
    }

    private int change(Predicate<Scope> filter, Consumer<Lane> change) {
        return admission.read(() -> {
            List<Lane> chosen = lanes(filter).toList();
            for (Lane lane : chosen) {
                change.accept(lane);
                lane.ledger.publish();
                admission.touch(lane);
            }
            return chosen.size();
        });
    }

    private Stream<Lane> lanes(Predicate<Scope> filter) {
        return admission.lanes.byScope.values().stream().filter(lane -> filter.test(lane.spec.scope()));
    }
}
