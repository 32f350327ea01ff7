package dev.ratelimit.internal.observation;

import dev.ratelimit.Priority;
import dev.ratelimit.internal.admission.Condition;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.admission.Ticker;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Works out each scope's state from what has happened to its calls. The page, the JSON, the meters and health all ask here. */
final class States {

    /** A trouble is old news once no call has met it for this long. */
    private static final double OLD_SECONDS = 60;

    /** A scope hangs once it has been silent for so many times its usual time, within bounds. */
    private static final double SILENT_TIMES = 10;

    private static final double LEAST_SILENT_SECONDS = 10;
    private static final double FIRST_SILENT_SECONDS = 30;
    private static final double MOST_SILENT_SECONDS = 120;
    private static final int MOST_NAMED = 3;

    /** {@code old} marks a trouble that its last calls met, and that may be over. */
    record Judged(Condition condition, State state, boolean old) {
        State current() {
            return old ? State.FINE : state;
        }
    }

    /**
     * All scopes together.
     *
     * @param scopes how many are in each state
     * @param lostLastMinute calls that failed or were refused, other than by a tenant's cap
     */
    record Summary(State state, Map<State, Long> scopes, long lostLastMinute, String sentence) {}

    private final Controls controls;
    private final CallRecords records;
    private final Ticker ticker;

    States(Controls controls, CallRecords records, Ticker ticker) {
        this.controls = controls;
        this.records = records;
        this.ticker = ticker;
    }

    List<Judged> all() {
        return controls.conditions().map(this::judge).toList();
    }

    private Judged judge(Condition scope) {
        ScopeRecord calls = records.find(scope.scope());
        double patience = Double.isNaN(scope.usualSeconds())
                ? FIRST_SILENT_SECONDS
                : Math.clamp(SILENT_TIMES * scope.usualSeconds(), LEAST_SILENT_SECONDS, MOST_SILENT_SECONDS);
        State state = scope.paused()
                ? State.PAUSED
                : scope.silentSeconds() > patience
                        ? State.HANGING
                        : scope.stopped() || scope.failing() || (calls != null && calls.isFailing())
                                ? State.FAILING
                                : scope.waiting() > 0 ? State.WAITING : State.FINE;
        double quiet = Math.min(
                scope.idleSeconds(),
                calls == null ? Double.POSITIVE_INFINITY : ticker.moment().since(calls.lostAt()));
        return new Judged(
                scope,
                state,
                state.compareTo(State.PAUSED) < 0 && scope.waiting() + scope.running() == 0 && quiet > OLD_SECONDS);
    }

    Summary summary() {
        return summary(all());
    }

    Summary summary(List<Judged> all) {
        Map<State, Long> scopes = all.stream()
                .collect(Collectors.groupingBy(
                        Judged::current, () -> new EnumMap<>(State.class), Collectors.counting()));
        long lost = records.lostLastMinute();
        long waiting =
                Arrays.stream(Priority.values()).mapToLong(controls::queueDepth).sum();
        String sentence = Stream.of(
                        named("Failing: ", all, scope -> scope.current() == State.FAILING),
                        named("Not answering: ", all, scope -> scope.current() == State.HANGING),
                        named("Paused: ", all, scope -> scope.current() == State.PAUSED),
                        lost == 0
                                ? ""
                                : ScopeStatus.calls(lost) + (lost == 1 ? " was" : " were")
                                        + " lost in the last minute.",
                        ScopeStatus.waiting(waiting),
                        named("In trouble when last called: ", all, Judged::old))
                .filter(part -> !part.isEmpty())
                .collect(Collectors.joining(" "));
        return new Summary(
                scopes.keySet().stream().findFirst().orElse(State.FINE),
                scopes,
                lost,
                !sentence.isEmpty()
                        ? sentence
                        : all.isEmpty()
                                ? "No call has been made lately."
                                : "No call waits, and none was lost in the last minute.");
    }

    private static String named(String start, List<Judged> all, Predicate<Judged> which) {
        List<String> names = all.stream()
                .filter(which)
                .map(scope -> ScopeStatus.name(scope.condition.scope()))
                .distinct()
                .sorted()
                .toList();
        return names.isEmpty()
                ? ""
                : start
                        + String.join(", ", names.subList(0, Math.min(MOST_NAMED, names.size())))
                        + (names.size() > MOST_NAMED ? " and " + (names.size() - MOST_NAMED) + " more." : ".");
    }
}
