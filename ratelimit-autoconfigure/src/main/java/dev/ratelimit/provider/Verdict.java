package dev.ratelimit.provider;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.budget.Reading;
import dev.ratelimit.budget.Snapshot;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A classified answer.
 *
 * @param readings the headers' readings, and one from an error's text if that states a limit and its use
 * @param refillsSoon whether a spent long quota provably has room again within a minute
 * @param statedRate a limit per second that the error names
 */
public record Verdict(
        Diagnosis diagnosis,
        List<Reading> readings,
        boolean refillsSoon,
        @Nullable Double statedRate,
        @Nullable Double toClockMinute) {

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
                null,
                null);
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
                null,
                null);
    }

    public Snapshot snapshot(double receivedAt) {
        return new Snapshot(readings, receivedAt, toClockMinute, statedRate);
    }
}
