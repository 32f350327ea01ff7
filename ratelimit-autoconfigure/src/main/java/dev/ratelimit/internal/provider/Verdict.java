package dev.ratelimit.internal.provider;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.Reading;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.Usage;
import dev.ratelimit.internal.learning.Answer;
import dev.ratelimit.internal.learning.Statement;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A classified answer.
 *
 * @param readings the headers' readings, and one from an error's text if that states a limit and its use
 * @param refillsSoon whether a spent long quota provably has room again within a minute
 * @param date the provider's clock, in whole seconds
 *
 */
public record Verdict(
        Diagnosis diagnosis,
        List<Reading> readings,
        boolean refillsSoon,
        Statement statement,
        @Nullable Instant date) {

    public static Verdict success(ResponseHead head, List<Reading> readings) {
        return new Verdict(
                new Diagnosis(
                        Diagnosis.Kind.SUCCESS,
                        Diagnosis.Reach.CALL,
                        head.status(),
                        null,
                        null,
                        head.requestId(),
                        false),
                readings,
                false,
                new Statement(null, head.statedSlots(), 0),
                head.statedDate());
    }

    /** For an attempt that got no response. */
    public static Verdict unanswered(Diagnosis.Kind kind) {
        return new Verdict(
                new Diagnosis(
                        kind,
                        kind.isOutage() ? Diagnosis.Reach.ENDPOINT : Diagnosis.Reach.CALL,
                        null,
                        null,
                        null,
                        null,
                        false),
                List.of(),
                false,
                Statement.NONE,
                null);
    }

    public Verdict as(Diagnosis.Kind kind, Diagnosis.Reach reach) {
        return new Verdict(
                new Diagnosis(kind, reach, diagnosis.status(), null, diagnosis.code(), diagnosis.requestId(), false),
                readings,
                false,
                statement,
                date);
    }

    /** A prompt that is larger than the whole quota will never pass. Its size is an estimate, which may be twice too high. */
    public Verdict forPromptOf(double tokens) {
        return statement.rulesOut(tokens / 2) ? as(Diagnosis.Kind.TOO_LARGE, Diagnosis.Reach.CALL) : this;
    }

    public Verdict withoutLimits() {
        return new Verdict(diagnosis, List.of(), false, Statement.NONE, date);
    }

    /** What the scope learns from. */
    public Answer answer(Moment receivedAt, @Nullable Usage usage) {
        return new Answer(diagnosis, readings, refillsSoon, statement, date, receivedAt, usage);
    }
}
