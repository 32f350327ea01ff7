package dev.ratelimit.internal.call;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.internal.admission.Permit;
import dev.ratelimit.internal.admission.Request;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.ProbeSchedule;
import dev.ratelimit.internal.retry.Retries;
import dev.ratelimit.internal.retry.Setback;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** How long one call waits after each failed attempt, and whether it has an attempt left. */
final class Backoff {

    /** For a caller who must hear of an outage soon, all our own waits after failures add up to less than this. */
    private static final double HURRIED_SECONDS = 5;

    private final Engine engine;
    private @Nullable Retries retries;
    private double hurriedSecondsLeft = HURRIED_SECONDS;
    private Moment firstSentAt = Moment.NEVER;

    Backoff(Engine engine) {
        this.engine = engine;
    }

    void sent() {
        firstSentAt = firstSentAt.orEarlier(engine.ticker.moment());
    }

    static double hintSeconds(Diagnosis answer) {
        return answer.hint() == null ? 0 : Ticker.seconds(answer.hint());
    }

    /** Counts an attempt. Null if the policy allows no more. It may be the application's, and one that throws says no. */
    @Nullable
    Double afterFailure(Diagnosis answer, int requests, Permit permit, boolean hurried) {
        boolean othersPass = permit.lastAccepted().isAfter(firstSentAt);
        boolean alone = answer.kind() == Diagnosis.Kind.TRANSIENT ? othersPass : permit.sheds();
        // A rate window that has let later calls through need not be sat out.
        double shutFor =
                othersPass ? Double.POSITIVE_INFINITY : engine.ticker.moment().since(firstSentAt);
        Double delay = engine.guard.get(Retries.class, () -> {
            Retries policy = retries != null ? retries : new Retries(engine.settings.retry(), engine.random);
            retries = policy;
            return policy.failed(answer, requests) ? (Double) policy.delay(answer, shutFor, alone) : null;
        });
        if (delay == null
                || answer.hint() != null
                || !answer.kind().isOutage()
                || Objects.equals(answer.status(), 429)
                || !hurried) {
            return delay;
        }
        double quick = Math.min(delay, hurriedSecondsLeft / 2);
        hurriedSecondsLeft -= quick;
        return quick;
    }

    /**
     * For a call that waits until a quota or credit is back, which costs it no attempt. Null if that is after its deadline,
     * or if nobody knows when and it has waited for long enough.
     */
    @Nullable
    Double whileSpent(Setback last, Request.Terms terms) {
        Moment now = engine.ticker.moment();
        double waited = now.since(firstSentAt);
        boolean worthIt = last.backInSeconds() > 0
                ? terms.deadline().since(now) > last.backInSeconds()
                : waited < engine.admission.settings().patience(terms.patience());
        return worthIt ? (Double) Math.max(hintSeconds(last.answer()), ProbeSchedule.after(waited)) : null;
    }
}
