package dev.ratelimit.internal.observation;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.admission.ScopeView;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The last quarter of an hour, for the live page: of all calls together, and of a bounded number of scopes. */
final class History {

    static final int STEP_SECONDS = 3;
    private static final int STEPS = 15 * 60 / STEP_SECONDS;
    private static final int MOST_SCOPES = 32;

    /**
     * One step. Counts are per second, and a limit is absent where none is known.
     *
     * @param at seconds since the epoch
     * @param queue the calls that wait, by priority
     * @param causes the same by cause
     */
    record Sample(
            long at,
            double sent,
            @Nullable Double limit,
            double tokens,
            @Nullable Double tokenLimit,
            double refused,
            double succeeded,
            double lost,
            List<Integer> queue,
            Map<WaitCause, Integer> causes) {}

    private static final class Track {

        final LongAdder sent = new LongAdder();
        final LongAdder tokens = new LongAdder();
        final LongAdder refused = new LongAdder();
        final LongAdder succeeded = new LongAdder();
        final LongAdder lost = new LongAdder();
        private final Deque<Sample> samples = new ArrayDeque<>();
        private int idleSteps;

        /** False once it has nothing left to show. */
        synchronized boolean sample(
                long at, List<ScopeView> scopes, List<Integer> queue, Map<WaitCause, Integer> causes) {
            Sample sample = new Sample(
                    at,
                    rate(sent),
                    limit(scopes, true),
                    rate(tokens),
                    limit(scopes, false),
                    rate(refused),
                    rate(succeeded),
                    rate(lost),
                    queue,
                    causes);
            samples.add(sample);
            if (samples.size() > STEPS) {
                samples.remove();
            }
            idleSteps = sample.sent + sample.lost > 0 || !causes.isEmpty() ? 0 : idleSteps + 1;
            return idleSteps < STEPS;
        }

        synchronized List<Sample> samples() {
            return List.copyOf(samples);
        }
    }

    private final Track all = new Track();
    private final Map<Scope, Track> byScope = new ConcurrentHashMap<>();
    private volatile boolean recording;

    /** Nothing is kept unless the endpoint is there to show it. */
    void start() {
        recording = true;
    }

    void attempted(Scope scope, Diagnosis diagnosis, int requests, long tokens) {
        count(scope, track -> {
            track.sent.add(requests);
            track.tokens.add(tokens);
            track.refused.add(Integer.valueOf(429).equals(diagnosis.status()) ? 1 : 0);
        });
    }

    void ended(CallOutcome outcome) {
        if (CallRecords.isLost(outcome)) {
            count(outcome.scope(), track -> track.lost.increment());
        } else if (outcome.result() == CallOutcome.Result.SUCCEEDED) {
            count(outcome.scope(), track -> track.succeeded.increment());
        }
    }

    private void count(Scope scope, Consumer<Track> event) {
        if (recording) {
            event.accept(all);
            Track own = byScope.size() < MOST_SCOPES
                    ? byScope.computeIfAbsent(scope, key -> new Track())
                    : byScope.get(scope);
            if (own != null) {
                event.accept(own);
            }
        }
    }

    void sample(Controls controls, long at) {
        List<ScopeView> views = new ArrayList<>();
        byScope.entrySet().removeIf(track -> {
            ScopeView view = controls.view(track.getKey());
            if (view == null) {
                return true;
            }
            views.add(view);
            ScopeView.QueueView queue = view.queue();
            return !track.getValue()
                    .sample(
                            at,
                            List.of(view),
                            List.of(queue.interactive(), queue.normal(), queue.background()),
                            causes(List.of(view)));
        });
        all.sample(
                at,
                views,
                Arrays.stream(Priority.values()).map(controls::queueDepth).toList(),
                causes(views));
    }

    private static Map<WaitCause, Integer> causes(List<ScopeView> scopes) {
        Map<WaitCause, Integer> causes = new EnumMap<>(WaitCause.class);
        for (ScopeView scope : scopes) {
            causes.merge(
                    requireNonNullElse(scope.queue().cause(), WaitCause.LOCAL_BACKOFF),
                    scope.queue().inLine(),
                    Integer::sum);
            causes.merge(WaitCause.LOCAL_BACKOFF, scope.queue().backingOff(), Integer::sum);
        }
        causes.values().removeIf(calls -> calls == 0);
        return causes;
    }

    /** The sum of each scope's tightest limit. */
    private static @Nullable Double limit(List<ScopeView> scopes, boolean requests) {
        double sum = scopes.stream()
                .mapToDouble(scope -> scope.limits().stream()
                        .filter(limit -> limit.source() != ScopeView.Source.RAMP
                                && limit.unit() != Unit.OUTPUT_TOKENS
                                && (limit.unit() == Unit.REQUESTS) == requests)
                        .mapToDouble(limit -> limit.limit() / limit.windowSeconds())
                        .min()
                        .orElse(0))
                .sum();
        return sum == 0 ? null : rounded(sum);
    }

    private static double rate(LongAdder count) {
        return rounded((double) count.sumThenReset() / STEP_SECONDS);
    }

    private static double rounded(double value) {
        return Math.rint(value * 100) / 100;
    }

    /** The scopes that have a history of their own. */
    List<String> scopes() {
        return byScope.keySet().stream().map(Scope::toString).sorted().toList();
    }

    /** Of all calls, for any other name. */
    List<Sample> of(@Nullable String scope) {
        return byScope.entrySet().stream()
                .filter(track -> track.getKey().toString().equals(scope))
                .map(Map.Entry::getValue)
                .findFirst()
                .orElse(all)
                .samples();
    }
}
