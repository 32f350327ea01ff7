package dev.ratelimit.internal.admission;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.internal.budget.Moment;
import java.util.NavigableSet;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** How a scope has been answering: how soon, whether at all, and whether with errors that are its own. */
final class Health {

    /** So many different calls in a row must fail, unless one was lost by it. */
    private static final int FAILURES = 3;

    /** The weight of each answer in the usual time. */
    private static final double WEIGHT = 0.1;

    /** Requests with no answer, leaving out those that a later one has overtaken: their silence is their own. */
    private final NavigableSet<Long> unanswered = new TreeSet<>();

    private long sent;
    private double silence;
    private Moment silenceAt = Moment.LONG_AGO;
    private double usualSeconds = Double.NaN;

    private int failures;
    private long failedCall;
    private Moment failingSince = Moment.NEVER;
    private @Nullable Diagnosis lastFailure;
    private Moment triedAt = Moment.LONG_AGO;
    private int passes;
    private Moment otherWorkAt = Moment.LONG_AGO;

    /** Returns the request's number. */
    long sent(Moment now) {
        silence(silence(now), now);
        unanswered.add(++sent);
        return sent;
    }

    /** The first bytes of an answer have come, or an error. */
    void answered(long request, Moment now) {
        while (!unanswered.isEmpty() && unanswered.first() <= request) {
            unanswered.pollFirst();
        }
        silence(0, now);
    }

    /** The caller has left. The time that it waited in vain still counts. */
    void abandoned(long request, Moment now) {
        silence(silence(now), now);
        unanswered.remove(request);
    }

    private void silence(double seconds, Moment now) {
        silence = seconds;
        silenceAt = now;
    }

    /** For how long requests have been out since the last answer. */
    double silence(Moment now) {
        return unanswered.isEmpty() ? silence : silence + now.since(silenceAt);
    }

    /** To the first byte of a success; not a number if there has been none. */
    double usualSeconds() {
        return usualSeconds;
    }

    /** An answer has ended well, and its first byte had taken so long. */
    void succeeded(double seconds) {
        usualSeconds = Double.isNaN(usualSeconds) ? seconds : usualSeconds + WEIGHT * (seconds - usualSeconds);
        failures = 0;
        failingSince = Moment.NEVER;
    }

    /** A call that is {@code lost} cannot go elsewhere, so one is enough. */
    void failed(long call, Diagnosis answer, boolean lost, Moment now) {
        failures = Math.min(FAILURES, failures + (lost ? FAILURES : failures > 0 && call == failedCall ? 0 : 1));
        failedCall = call;
        failingSince = failingSince.orEarlier(now);
        lastFailure = answer;
    }

    /** The latest of its failures; null unless they are enough to pass it over. */
    @Nullable
    Diagnosis failure() {
        return failures < FAILURES ? null : lastFailure;
    }

    /** When it began to fail or fell silent. */
    Moment troubleSince(Moment now) {
        return failingSince.orEarlier(now.plus(-silence(now)));
    }

    /** A call that had a choice has gone here, or elsewhere. */
    void offered(boolean chosen, boolean chat, Moment now) {
        triedAt = chosen ? now : triedAt;
        passes = chosen ? 0 : Math.min(Integer.MAX_VALUE - 1, passes) + 1;
        otherWorkAt = chat ? otherWorkAt : now;
    }

    Moment triedAt() {
        return triedAt;
    }

    /** When a request last left or ended. */
    Moment activeAt() {
        return silenceAt;
    }

    /** The calls that have gone elsewhere since one came here. */
    int passes() {
        return passes;
    }

    /** When a call that is no chat last had the choice. */
    Moment otherWorkAt() {
        return otherWorkAt;
    }
}
