package dev.ratelimit.admission;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.Scope;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Pause;
import dev.ratelimit.budget.Unit;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** One scope as an operator sees it. Durations are seconds. */
public record ScopeView(
        String provider,
        String account,
        String model,
        String endpoint,
        String breaker,
        List<LimitView> limits,
        @Nullable PauseView pause,
        List<SlotView> slots,
        QueueView queue,
        List<AttemptView> recentAttempts) {

    /** A limit of the scope itself, or of the account or provider around it. */
    public record LimitView(
            String of,
            String name,
            Unit unit,
            Limit.Source source,
            double limit,
            double windowSeconds,
            double remaining) {}

    public record PauseView(Pause.Why reason, @Nullable Instant until, TimeSource source) {}

    public record SlotView(String of, int running, int cap, Limit.Source source) {}

    public record QueueView(
            int interactive,
            int normal,
            int background,
            int backingOff,
            @Nullable WaitCause cause) {}

    public record AttemptView(
            Instant at,
            int attempt,
            Diagnosis.Kind kind,
            @Nullable Integer status,
            @Nullable String code,
            @Nullable String requestId,
            boolean fromProxy,
            @Nullable Double hintSeconds,
            @Nullable Double backoffSeconds,
            double queueSeconds) {}

    static ScopeView of(Lane lane, double now) {
        Instant wall = lane.admission.ticker.clock().instant();
        List<LimitView> limits = new ArrayList<>();
        List<SlotView> slots = new ArrayList<>();
        PauseView pause = null;
        for (Tier tier : lane.path) {
            Budget budget = tier.budget;
            for (Limit limit : budget.limits()) {
                limits.add(new LimitView(
                        budget.name(),
                        label(limit),
                        limit.unit(),
                        limit.source(),
                        Math.rint(limit.limit() * 10) / 10,
                        limit.window(),
                        Math.floor(limit.level(now))));
            }
            if (budget.slotCap(now) < Integer.MAX_VALUE) {
                slots.add(new SlotView(
                        budget.name(),
                        tier.slots.running(),
                        budget.slotCap(now),
                        budget.slots().isLearned(now) ? Limit.Source.LEARNED : Limit.Source.CONFIGURED));
            }
            Brake paused = Brake.of(budget.pause(), now);
            if (paused != null) {
                pause = new PauseView(
                        budget.pause().why(),
                        paused.source() == TimeSource.UNKNOWN ? null : wall.plus(Ticker.duration(paused.seconds())),
                        paused.source());
            }
        }
        CallQueue queue = lane.room.queue;
        List<AttemptView> attempts = lane.answers.recent.stream()
                .map(recent -> {
                    Diagnosis diagnosis = recent.diagnosis();
                    return new AttemptView(
                            wall.minus(Ticker.duration(now - recent.at())),
                            recent.attempt(),
                            diagnosis.kind(),
                            diagnosis.status(),
                            diagnosis.code(),
                            diagnosis.requestId(),
                            diagnosis.fromProxy(),
                            diagnosis.hint() == null ? null : Ticker.seconds(diagnosis.hint()),
                            recent.backoff(),
                            recent.queueDelay());
                })
                .toList();
        Scope scope = lane.spec.scope();
        return new ScopeView(
                scope.provider(),
                scope.account(),
                scope.model(),
                lane.spec.baseUrl(),
                lane.breaker.circuit.getState().name(),
                limits,
                pause,
                slots,
                new QueueView(
                        queue.size(Priority.INTERACTIVE),
                        queue.size(Priority.NORMAL),
                        queue.size(Priority.BACKGROUND),
                        lane.room.backingOff(),
                        queue.isEmpty() ? null : lane.room.cause()),
                attempts);
    }

    /** A limit's name within its budget: {@code requests}, {@code input-tokens}, {@code learned-requests}, {@code ramp}. */
    static String label(Limit limit) {
        String unit = limit.unit().name().toLowerCase(Locale.ROOT).replace('_', '-');
        String name = limit.key()
                .substring(Math.min(limit.key().length(), "header:0:".length()))
                .replace(':', '-');
        return switch (limit.source()) {
            case RAMP -> "ramp";
            case CONFIGURED -> "configured-" + unit;
            case LEARNED -> "learned-" + unit;
            case HEADER ->
                name.contains("req") || name.contains("token") ? name : name.isEmpty() ? unit : unit + "-" + name;
        };
    }
}
