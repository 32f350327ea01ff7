package dev.ratelimit.internal.retry;

import dev.ratelimit.AttemptFailure;
import dev.ratelimit.Diagnosis;
import java.util.function.DoubleSupplier;
import java.util.stream.IntStream;
import org.springframework.retry.RetryContext;
import org.springframework.retry.RetryPolicy;
import org.springframework.retry.backoff.BackOffContext;
import org.springframework.retry.backoff.BackOffPolicy;
import org.springframework.retry.backoff.ExponentialBackOffPolicy;
import org.springframework.retry.backoff.SleepingBackOffPolicy;
import org.springframework.retry.policy.MaxAttemptsRetryPolicy;

/**
 * One call's attempts and backoff, as Spring Retry's policies decide them from each {@link AttemptFailure}. A backoff
 * policy computes a wait here and never sleeps.
 */
public final class Retries {

    private static final double MOST_JITTER_SECONDS = 2;
    private static final double ALONE_SHARE = 0.25;

    private final RetrySettings settings;
    private final DoubleSupplier random;
    private final RetryPolicy policy;
    private final RetryContext context;
    private final BackOffPolicy backOff;
    private final BackOffContext backOffContext;
    private long backOffMillis;

    /** {@code random} gives values from 0 to 1. */
    public Retries(RetrySettings settings, DoubleSupplier random) {
        this.settings = settings;
        this.random = random;
        this.policy =
                settings.policy() != null ? settings.policy() : new MaxAttemptsRetryPolicy(settings.maxAttempts());
        this.context = policy.open(null);
        this.backOff = (settings.backOff() != null ? settings.backOff() : exponential(settings))
                .withSleeper(millis -> backOffMillis = millis);
        this.backOffContext = backOff.start(context);
    }

    private static SleepingBackOffPolicy<?> exponential(RetrySettings settings) {
        ExponentialBackOffPolicy exponential = new ExponentialBackOffPolicy();
        exponential.setInitialInterval(settings.initialBackoff().toMillis());
        exponential.setMultiplier(settings.multiplier());
        exponential.setMaxInterval(settings.maxBackoff().toMillis());
        return exponential;
    }

    /** Counts the requests that ended in this answer; true if the policy allows another. */
    public boolean failed(Diagnosis answer, int requests) {
        AttemptFailure failure = new AttemptFailure(answer);
        IntStream.range(0, requests).forEach(request -> policy.registerThrowable(context, failure));
        return policy.canRetry(context);
    }

    /** Seconds until the next attempt. A hint is a floor under any policy, and jitter goes on top of it. A call that fails {@code alone}, while others pass, has no trouble to wait out. */
    public double delay(Diagnosis answer, double sinceFirstAttempt, boolean alone) {
        backOffMillis = 0;
        backOff.backOff(backOffContext);
        double hint = answer.hint() == null ? 0 : answer.hint().toMillis() / 1000.0;
        double floor = hint == 0 ? 0 : hint + random.getAsDouble() * Math.min(MOST_JITTER_SECONDS, 0.1 * (1 + hint));
        if (settings.backOff() != null) {
            return Math.max(floor, backOffMillis / 1000.0);
        }
        if (hint > 0) {
            return floor;
        }
        double delay = Math.min((double) settings.maxBackoff().toMillis(), backOffMillis * (0.5 + random.getAsDouble()))
                / 1000;
        boolean last = context.getRetryCount() == policy.getMaxAttempts() - 1;
        if (alone) {
            return last ? delay : delay * ALONE_SHARE;
        }
        double outlast = settings.rateWindow().toMillis() / 1000.0 - sinceFirstAttempt;
        return last && answer.kind().isRate() && outlast > delay ? outlast + random.getAsDouble() : delay;
    }
}
