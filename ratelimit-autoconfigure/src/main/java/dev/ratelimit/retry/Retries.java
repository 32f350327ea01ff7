package dev.ratelimit.retry;

import dev.ratelimit.Diagnosis;
import java.util.function.DoubleSupplier;
import org.springframework.retry.RetryContext;
import org.springframework.retry.RetryPolicy;
import org.springframework.retry.backoff.BackOffContext;
import org.springframework.retry.backoff.BackOffPolicy;
import org.springframework.retry.backoff.ExponentialBackOffPolicy;
import org.springframework.retry.policy.MaxAttemptsRetryPolicy;

/** One call's attempts and backoff, counted by Spring Retry's policies. They compute a wait and never sleep. */
public final class Retries {

    private static final double MOST_JITTER_SECONDS = 2;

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
        this.policy = new MaxAttemptsRetryPolicy(settings.maxAttempts());
        this.context = policy.open(null);
        ExponentialBackOffPolicy exponential = new ExponentialBackOffPolicy();
        exponential.setInitialInterval(settings.initialBackoff().toMillis());
        exponential.setMultiplier(settings.multiplier());
        exponential.setMaxInterval(settings.maxBackoff().toMillis());
        this.backOff = exponential.withSleeper(millis -> backOffMillis = millis);
        this.backOffContext = backOff.start(context);
    }

    /** Counts failed requests; true if another may follow. */
    public boolean failed(int requests) {
        for (int i = 0; i < requests; i++) {
            // The policies count throwables, and a refusal is none.
            policy.registerThrowable(context, new Exception("A failed attempt"));
        }
        return policy.canRetry(context);
    }

    /** Seconds until the next attempt. A hint is a floor, and jitter goes on top of it. */
    public double delay(Diagnosis diagnosis, double sinceFirstAttempt) {
        backOff.backOff(backOffContext);
        if (diagnosis.hint() != null) {
            double hint = diagnosis.hint().toMillis() / 1000.0;
            return hint + random.getAsDouble() * Math.min(MOST_JITTER_SECONDS, 0.1 * (1 + hint));
        }
        double delay = Math.min((double) settings.maxBackoff().toMillis(), backOffMillis * (0.5 + random.getAsDouble()))
                / 1000;
        boolean last = context.getRetryCount() == settings.maxAttempts() - 1;
        double outlast = settings.rateWindow().toMillis() / 1000.0 - sinceFirstAttempt;
        return last && diagnosis.kind().isRate() && outlast > delay ? outlast + random.getAsDouble() : delay;
    }
}
