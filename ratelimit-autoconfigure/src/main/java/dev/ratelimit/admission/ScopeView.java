package dev.ratelimit.admission;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.Scope;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Bucket;
import dev.ratelimit.budget.Budget;
import dev.ratelimit.budget.FixedWindow;
import dev.ratelimit.budget.Hold;
import dev.ratelimit.budget.KnownLimit;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.SlidingWindow;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.learning.Measure;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/**
 * One scope as an operator sees it. Durations are seconds.
 *
 * @param blocked whether a spent limit or a provider's refusals stop its calls for minutes
 * @param lastProgress when a call last got through
 * @param sharesQuotaWith the scopes whose calls count against this one's stated limits
 */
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
        List<String> sharesQuotaWith,
        List<AttemptView> recentAttempts,
        boolean blocked,
        @Nullable Instant blockedUntil,
        @Nullable Instant lastProgress) {

    /**
     * A limit of the scope itself, or of the account or provider around it.
     *
     * @param nextTest from when a call that it holds back goes all the same, to see whether it still holds
     */
    public record LimitView(
            String of,
            String name,
            Unit unit,
            KnownLimit.Source source,
            String kind,
            double limit,
            double windowSeconds,
            double remaining,
            String evidence,
            @Nullable Instant nextTest) {}

    public record PauseView(
            Hold.Why reason,
            Instant since,
            @Nullable Instant until,
            TimeSource source,
            String evidence,
            @Nullable Instant nextTest) {}

    /** {@code cap} and {@code source} are absent where nothing caps the running calls. */
    public record SlotView(
            String of,
            int running,
            @Nullable Integer cap,
            KnownLimit.@Nullable Source source,
            @Nullable String evidence,
            @Nullable Instant nextTest) {}

    public record QueueView(
            int interactive,
            int normal,
            int background,
            int backingOff,
            @Nullable WaitCause cause,
            @Nullable Instant since) {

        public int inLine() {
            return interactive + normal + background;
        }
    }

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

    static ScopeView of(ScopeState scope, String breaker, Forecast forecast, Moment now) {
        List<LimitView> limits = new ArrayList<>();
        List<SlotView> slots = new ArrayList<>();
        PauseView pause = null;
        for (Tier tier : scope.path()) {
            Budget budget = tier.budget();
            limits.addAll(limits(scope, budget, forecast, now));
            if (slots.isEmpty() || budget.slots() != Budget.UNCAPPED) {
                slots.add(slots(scope, budget, forecast, now));
            }
            Hold hold = budget.hold(now);
            pause = hold == null ? pause : pause(hold, forecast, now);
        }
        List<AttemptView> attempts = scope.recent().stream()
                .map(recent -> {
                    Diagnosis diagnosis = recent.diagnosis();
                    return new AttemptView(
                            forecast.instant(recent.at(), now),
                            recent.attempt(),
                            diagnosis.kind(),
                            diagnosis.status(),
                            diagnosis.code(),
                            diagnosis.requestId(),
                            diagnosis.fromProxy(),
                            diagnosis.hint() == null ? null : Ticker.seconds(diagnosis.hint()),
                            recent.backoffSeconds(),
                            recent.queueSeconds());
                })
                .toList();
        ToIntFunction<Priority> waiting = priority -> scope.lines().stream()
                .mapToInt(line -> line.calls().size(priority))
                .sum();
        WaitCause cause = scope.lines().stream()
                .max(Comparator.comparingInt(line -> line.calls().size()))
                .map(WaitingLine::cause)
                .orElse(null);
        Scope name = scope.spec().scope();
        Readiness.Wait blocked = scope.blockedBy(now);
        return new ScopeView(
                name.provider(),
                name.account(),
                name.model(),
                scope.spec().baseUrl(),
                breaker,
                limits,
                pause,
                slots,
                new QueueView(
                        waiting.applyAsInt(Priority.INTERACTIVE),
                        waiting.applyAsInt(Priority.NORMAL),
                        waiting.applyAsInt(Priority.BACKGROUND),
                        scope.asleep(),
                        cause,
                        scope.lines().stream()
                                .map(WaitingLine::busySince)
                                .min(Comparator.naturalOrder())
                                .map(since -> forecast.instant(since, now))
                                .orElse(null)),
                scope.learner().siblings(),
                attempts,
                blocked != null,
                blocked != null && blocked.source() != TimeSource.UNKNOWN
                        ? forecast.instant(blocked.until(), now)
                        : null,
                forecast.instant(scope.progress().at().orEarlier(now), now));
    }

    static List<LimitView> limits(ScopeState scope, Budget budget, Forecast forecast, Moment now) {
        return budget.limits().stream()
                .map(known -> {
                    Limit limit = known.limit();
                    String evidence = switch (known.source()) {
                        case CONFIGURED -> "the configuration";
                        case RAMP -> "the pace that has been tried so far";
                        case HEADER ->
                            (known.firm() ? "headers that agree" : "one response's headers") + ", the latest from "
                                    + Math.round(now.since(known.knownAt())) + " s ago";
                        case LEARNED ->
                            refusals(
                                    scope,
                                    measure -> measure.kind() != Measure.Kind.SLOTS && measure.unit() == known.unit());
                    };
                    Moment test = scope.learner().testAt(known, 0, limit.reaches(1, now), now);
                    return new LimitView(
                            budget.name(),
                            known.label(),
                            known.unit(),
                            known.source(),
                            switch (limit) {
                                case Bucket _ -> "bucket";
                                case FixedWindow _ -> "fixed window";
                                case SlidingWindow _ -> "sliding window";
                            },
                            Math.rint(known.perWindow() * 10) / 10,
                            known.windowSeconds(),
                            Math.floor(limit.left(now)),
                            evidence,
                            instant(test, forecast, now));
                })
                .toList();
    }

    private static SlotView slots(ScopeState scope, Budget budget, Forecast forecast, Moment now) {
        if (budget.slots() == budget.fixedSlots()) {
            boolean capped = budget.slots() != Budget.UNCAPPED;
            return new SlotView(
                    budget.name(),
                    budget.running(),
                    capped ? budget.slots() : null,
                    !capped ? null : budget.hasStatedSlots() ? KnownLimit.Source.HEADER : KnownLimit.Source.CONFIGURED,
                    null,
                    null);
        }
        return new SlotView(
                budget.name(),
                budget.running(),
                budget.slots(),
                KnownLimit.Source.LEARNED,
                refusals(scope, measure -> measure.kind() == Measure.Kind.SLOTS),
                instant(scope.learner().hiddenTestAt(), forecast, now));
    }

    private static PauseView pause(Hold hold, Forecast forecast, Moment now) {
        boolean operator = hold.why() == Hold.Why.OPERATOR;
        return new PauseView(
                hold.why(),
                forecast.instant(hold.since(), now),
                hold.isDated() ? forecast.instant(hold.until(), now) : null,
                Readiness.Wait.of(hold, hold.until()).source(),
                operator
                        ? "an operator's pause"
                        : "several calls refused in a row, and " + hold.failedTests() + " tests since",
                operator ? null : instant(hold.testAt(Moment.NEVER), forecast, now));
    }

    private static String refusals(ScopeState scope, Predicate<Measure> which) {
        return scope.learner().explanations().stream()
                .filter(found -> which.test(found.measure()))
                .findFirst()
                .map(found -> "it explains " + found.explained().size() + " recent refusals")
                .orElse("another instance's refusals");
    }

    private static @Nullable Instant instant(Moment at, Forecast forecast, Moment now) {
        return at.equals(Moment.NEVER) ? null : forecast.instant(at.orLater(now), now);
    }
}
