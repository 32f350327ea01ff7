package dev.ratelimit.internal.learning;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Moment;

/**
 * One attempt in a scope's log, or several old ones that have been joined.
 *
 * @param number its place in the order of sending
 * @param call is the same for all attempts of one call
 * @param booked what it was expected to cost
 * @param charged what it cost, as far as is known
 * @param kind the class of its answer, if that turned it away
 */
public record Sent(
        long number,
        long call,
        Moment at,
        Moment endedAt,
        Demand demand,
        Cost booked,
        Cost charged,
        Result result,
        Diagnosis.Kind kind,
        double hintSeconds) {

    /** What an attempt says about limits. */
    public enum Result {
        /** No answer yet. */
        PENDING,
        ACCEPTED,
        /** Turned away for no reason that a header gives. */
        REFUSED,
        /** It took nothing and proves nothing about a hidden limit. */
        EXCUSED,
        /** It took its cost and proves nothing: another instance's calls, joined ones, or one that failed. */
        LOAD
    }

    static Sent pending(long number, long call, Moment at, Demand demand, Cost cost) {
        return new Sent(number, call, at, Moment.NEVER, demand, cost, cost, Result.PENDING, Diagnosis.Kind.SUCCESS, 0);
    }

    static Sent load(long number, Moment at, Moment endedAt, Demand demand, Cost cost) {
        return new Sent(number, 0, at, endedAt, demand, cost, cost, Result.LOAD, Diagnosis.Kind.SUCCESS, 0);
    }

    Sent ended(Result how, Cost cost, Moment when, Diagnosis.Kind answer, double hint) {
        return new Sent(number, call, at, when, demand, booked, cost, how, answer, hint);
    }

    Sent as(Result how) {
        return ended(how, charged, endedAt, kind, hintSeconds);
    }

    boolean took() {
        return result != Result.REFUSED && result != Result.EXCUSED;
    }

    boolean isRunning() {
        return endedAt.equals(Moment.NEVER);
    }
}
