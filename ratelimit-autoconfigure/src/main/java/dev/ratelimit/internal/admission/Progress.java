package dev.ratelimit.internal.admission;

import dev.ratelimit.internal.budget.Hold;
import dev.ratelimit.internal.budget.Moment;

/**
 * Whether a scope's calls are getting through.
 *
 * @param at when a call last succeeded, or was sent while none were failing
 * @param failedAt when the latest refusal or failure came; not after {@code at} once one has succeeded
 * @param failedCall the call that failed last, so that its further failures count once
 * @param succeededCall the newest call that has succeeded
 * @param failureSeconds how long a failure takes to show
 */
record Progress(Moment at, Moment failedAt, long failedCall, long succeededCall, double failureSeconds) {

    static Progress from(Moment now) {
        return new Progress(now, Moment.LONG_AGO, 0, 0, 0);
    }

    boolean isFailing() {
        return failedAt.isAfter(at);
    }

    /** A failure from long ago is no reason to expect another. */
    Progress sent(Moment now) {
        return isFailing() && now.since(failedAt) < Hold.LONG_SECONDS ? this : restarted(now);
    }

    Progress restarted(Moment now) {
        return new Progress(now, failedAt, failedCall, succeededCall, failureSeconds);
    }

    Progress succeeded(long call, Moment now) {
        return new Progress(now, failedAt, 0, Math.max(call, succeededCall), failureSeconds);
    }

    Progress refused(Moment now) {
        return new Progress(at, now, failedCall, succeededCall, failureSeconds);
    }

    Progress failed(long call, double seconds, Moment now) {
        return new Progress(at, now, call, succeededCall, Math.max(seconds, failureSeconds / 2));
    }

    /** Whether one more failure of a call tells nothing new: it was the last to fail, or a newer call has succeeded. */
    boolean blamesInput(Request request, boolean failedBefore) {
        return request.call() == failedCall || (failedBefore && succeededCall > request.call());
    }
}
