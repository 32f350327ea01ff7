package dev.ratelimit.internal.observation;

import dev.ratelimit.Scope;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The latest times that a scope was failing, hanging or paused. */
final class IncidentLog {
    private static final int MOST = 100;

    /**
     * One incident.
     *
     * @param end absent while it lasts
     * @param mostWaiting the most calls that waited at once
     */
    record Incident(
            Scope scope,
            State state,
            String cause,
            Instant start,
            @Nullable Instant end,
            long lost,
            int mostWaiting) {}

    private final SequencedMap<Scope, Incident> open = new LinkedHashMap<>();
    private final Deque<Incident> ended = new ArrayDeque<>();

    /** What each scope had lost at the last look. */
    private Map<Scope, Long> lostBefore = Map.of();

    synchronized void look(
            List<States.Judged> scopes, CallRecords records, Function<States.Judged, String> cause, Instant now) {
        Map<Scope, Long> lost = new HashMap<>();
        records.all().forEach((scope, calls) -> lost.put(scope, calls.lost()));
        ToLongFunction<Scope> newlyLost =
                scope -> Math.max(0, lost.getOrDefault(scope, 0L) - lostBefore.getOrDefault(scope, 0L));
        Map<Scope, States.Judged> troubled = scopes.stream()
                .filter(scope -> scope.current().isTrouble())
                .collect(Collectors.toMap(scope -> scope.condition().scope(), scope -> scope));
        for (Incident over : List.copyOf(open.values())) {
            States.Judged still = troubled.get(over.scope);
            if (still == null || (still.state() == State.PAUSED) != (over.state == State.PAUSED)) {
                open.remove(over.scope);
                ended.addFirst(new Incident(
                        over.scope,
                        over.state,
                        over.cause,
                        over.start,
                        now,
                        over.lost + (still == null ? newlyLost.applyAsLong(over.scope) : 0),
                        over.mostWaiting));
            }
        }
        troubled.forEach((scope, judged) -> {
            Incident before = open.get(scope);
            if (before != null || open.size() < MOST) {
                open.put(
                        scope,
                        new Incident(
                                scope,
                                judged.state(),
                                before == null || before.state != judged.state() ? cause.apply(judged) : before.cause,
                                before == null ? now : before.start,
                                null,
                                (before == null ? 0 : before.lost) + newlyLost.applyAsLong(scope),
                                Math.max(
                                        before == null ? 0 : before.mostWaiting,
                                        judged.condition().waiting())));
            }
        });
        while (ended.size() > MOST) {
            ended.removeLast();
        }
        lostBefore = lost;
    }

    /** In the order of their starts. */
    synchronized List<Incident> all() {
        return Stream.concat(ended.reversed().stream(), open.values().stream())
                .sorted(Comparator.comparing(Incident::start))
                .toList();
    }
}
