package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.Scope;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Unit;
import dev.ratelimit.internal.budget.Bucket;
import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.learning.Measure;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.ToIntFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One scope as an operator sees it. Durations are seconds.
 *
 * @param blocked whether a spent limit or a provider's refusals stop its calls for minutes
 * @param lastProgress when a call last got through
 * @param failure the latest of several failures in a row, for which a pool or a fallback passes it over
 * @param silentSeconds for how long it has had requests and answered none
 * @param usualSeconds to the first byte of a success
 * @param wouldWaitFor in observe mode, the limit that its latest call would have waited for
 *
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

        List<AttemptView> recentAttempts,
        boolean blocked,
        @Nullable Instant blockedUntil,
        @Nullable Instant lastProgress,
        @Nullable Diagnosis failure,
        double silentSeconds,
        @Nullable Double usualSeconds,
        @Nullable String wouldWaitFor) {

    /** Where a limit came from. The ramp is our own, and is shown among them. */
    public enum Source {
        HEADER,
        CONFIGURED,
        LEARNED,
        RAMP
    }

    /** Why nothing is sent: the reason of a hold, or an operator. */
    public enum Reason {
        BACKOFF,
        HINT,
        LONG_HINT,
        QUOTA,
        BILLING,
        OPERATOR
    }

    /**
     * A limit of the scope itself, or of the account or provider around it.
     *
     * @param othersShare the part of it that someone else uses, where headers show that
     * @param nextTest from when a call that it holds back goes all the same, to see whether it still holds
     */
    public record LimitView(
            String of,
            String name,
            Unit unit,
            Source source,
            String kind,
            double limit,
            double windowSeconds,
            double remaining,
            @Nullable Double othersShare,
            String evidence,
            @Nullable Instant nextTest) {}

    public record PauseView(
            Reason reason,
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
            @Nullable Source source,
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
            pause = budget.isStopped(now) ? pause(budget, forecast, now) : pause;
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
        ToIntFunction<Priority> waiting = priority ->
                scope.allLines().mapToInt(line -> line.calls().size(priority)).sum();
        WaitCause cause = scope.allLines()
                .max(Comparator.comparingInt(line -> line.calls().size()))
                .map(WaitingLine::cause)
                .orElse(null);
        Scope name = scope.spec().scope();
        Wait blocked = scope.blockedBy(now);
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
                        scope.allLines()
                                .map(WaitingLine::busySince)
                                .min(Comparator.naturalOrder())
                                .map(since -> forecast.instant(since, now))
                                .orElse(null)),
                attempts,
                blocked != null,
                blocked != null && blocked.source() != TimeSource.UNKNOWN
                        ? forecast.instant(blocked.until(), now)
                        : null,
                forecast.instant(scope.progress().at().orEarlier(now), now),
                scope.health().failure(),
                scope.health().silence(now),
                Double.isNaN(scope.health().usualSeconds())
                        ? null
                        : scope.health().usualSeconds(),
                scope.wouldWaitFor());
    }

    /** In words, what its calls wait for. */
    public String waitsFor() {
        if (pause != null) {
            return switch (pause.reason()) {
                case OPERATOR -> "the end of an operator's pause";
                case BILLING -> "credit on the account";
                case QUOTA -> "a spent quota to come back";
                case BACKOFF, HINT, LONG_HINT -> "the provider to take calls again";
            };
        }
        return blocked
                ? "a spent quota to come back"
                : (breaker.equals("OPEN") || breaker.equals("HALF_OPEN")
                                ? WaitCause.OPEN_BREAKER
                                : requireNonNullElse(queue.cause(), WaitCause.LOCAL_BACKOFF))
                        .words();
    }

    static List<LimitView> limits(ScopeState scope, Budget budget, Forecast forecast, Moment now) {
        Bucket ramp = scope.learner().ramp().bucket();
        Stream<LimitView> pace = budget != scope.budget()
                ? Stream.of()
                : Stream.of(new LimitView(
                        budget.name(),
                        "ramp",
                        Unit.REQUESTS,
                        Source.RAMP,
                        ramp.kind(),
                        Math.rint(ramp.perSecond() * 10) / 10,
                        1,
                        Math.floor(ramp.left(now)),
                        null,
                        "the pace that has been tried so far",
                        null));
        return Stream.concat(pace, budget.limits().stream().map(known -> {
                    Limit limit = known.limit();
                    String evidence = switch (known.source()) {
                        case CONFIGURED -> "the configuration";

                        case HEADER ->
                            (known.firm() ? "headers that agree" : "one response's headers") + ", the latest from "
                                    + Math.round(now.since(known.knownAt())) + " s ago";
                        case LEARNED -> refusals(scope, measure -> measure.isRate() && measure.unit() == known.unit());
                    };
                    Moment probe = scope.learner().probeAt(known, 0, limit.reaches(1, now), false, now);
                    return new LimitView(
                            budget.name(),
                            known.label(),
                            known.unit(),
                            Source.valueOf(known.source().name()),
                            limit.kind(),
                            Math.rint(known.perWindow() * 10) / 10,
                            known.windowSeconds(),
                            Math.floor(limit.left(now)),
                            scope.learner().othersShare(known),
                            evidence,
                            instant(probe, forecast, now));
                }))
                .toList();
    }

    private static SlotView slots(ScopeState scope, Budget budget, Forecast forecast, Moment now) {
        int server = scope.learner().serverSlots().cap();
        if (budget == scope.budget() && server < budget.slots()) {
            return new SlotView(budget.name(), budget.running(), server, Source.LEARNED, null, null);
        }
        if (budget.slots() == budget.fixedSlots()) {
            boolean capped = budget.slots() != Budget.UNCAPPED;
            return new SlotView(
                    budget.name(),
                    budget.running(),
                    capped ? budget.slots() : null,
                    !capped ? null : budget.hasStatedSlots() ? Source.HEADER : Source.CONFIGURED,
                    null,
                    null);
        }
        return new SlotView(
                budget.name(),
                budget.running(),
                budget.slots(),
                Source.LEARNED,
                refusals(scope, measure -> measure.kind() == Measure.Kind.SLOTS),
                instant(scope.learner().probeAt(now), forecast, now));
    }

    private static PauseView pause(Budget budget, Forecast forecast, Moment now) {
        Budget.Pause pause = budget.pause();
        if (pause.byOperatorUntil().isAfter(now)) {
            return new PauseView(
                    Reason.OPERATOR,
                    forecast.instant(pause.changedAt(), now),
                    forecast.instant(pause.byOperatorUntil(), now),
                    TimeSource.LOCAL_SCHEDULE,
                    "an operator's pause",
                    null);
        }
        Hold hold = requireNonNull(pause.hold());
        return new PauseView(
                Reason.valueOf(hold.why().name()),
                forecast.instant(hold.since(), now),
                hold.isDated() ? forecast.instant(hold.until(), now) : null,
                Wait.forHold(hold).source(),
                "several calls refused in a row, and " + hold.failedProbes() + " probes since",
                instant(hold.probeAt(), forecast, now));
    }

    private static String refusals(ScopeState scope, Predicate<Measure> which) {
        return scope.learner().explanations().stream()
                .filter(found -> which.test(found.measure()))
                .findFirst()
                .map(found -> "it explains " + found.explained().length + " recent refusals")
                .orElse("another instance's refusals");
    }

    private static @Nullable Instant instant(Moment at, Forecast forecast, Moment now) {
        return at.equals(Moment.NEVER) ? null : forecast.instant(at.orLater(now), now);
    }
}
