package dev.ratelimit.internal.resilience;

import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Unit;
import io.github.resilience4j.bulkhead.Bulkhead;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.ratelimiter.RateLimiter;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What one attempt holds of the registries' entries. An entry may be the application's, so no lock is held here. */
public final class Permits {

    private static final Logger LOG = LoggerFactory.getLogger(Permits.class);
    private static final AtomicBoolean LOGGED = new AtomicBoolean();

    /** An entry that refuses does not say until when, so it is asked again after this long. */
    private static final double BREAKER_RETRY_SECONDS = 0.25;

    private static final double ENTRY_RETRY_SECONDS = 0.05;

    /** The last that was taken is the first to go back. */
    private final Deque<Bulkhead> slots = new ArrayDeque<>(2);

    private final List<CircuitBreaker> unjudged = new ArrayList<>(2);
    private @Nullable WaitCause cause;
    private boolean denied;
    private double seconds;
    private boolean probe;

    Permits() {}

    /** Whether an entry refused. Everything has then been given back. */
    public boolean denied() {
        return denied;
    }

    /** What refused, or what has booked the permit for later; null if the call may go now. */
    public @Nullable WaitCause cause() {
        return cause;
    }

    /** Until it is worth asking again, or until a booked permit is due. */
    public double seconds() {
        return seconds;
    }

    /** Whether a half-open breaker waits for this call's result. */
    public boolean isProbe() {
        return probe;
    }

    /** With {@code regardless}, an open breaker does not stop the call. */
    void pass(@Nullable CircuitBreaker breaker, boolean regardless) {
        if (breaker == null || denied) {
            return;
        }
        if (guarded(breaker::tryAcquirePermission, true)) {
            unjudged.add(breaker);
            probe |= breaker.getState() == CircuitBreaker.State.HALF_OPEN;
        } else if (!regardless) {
            deny(WaitCause.OPEN_BREAKER, BREAKER_RETRY_SECONDS);
        }
    }

    void take(@Nullable Bulkhead bulkhead) {
        if (bulkhead == null || denied) {
            return;
        }
        if (guarded(bulkhead::tryAcquirePermission, true)) {
            slots.push(bulkhead);
        } else {
            deny(WaitCause.CONCURRENCY, ENTRY_RETRY_SECONDS);
        }
    }

    void take(@Nullable RateLimiter limiter, Unit unit, double amount) {
        if (limiter == null || denied || amount <= 0) {
            return;
        }
        // The one way to ask a stock limiter that does not sleep.
        double wait = guarded(() -> limiter.reservePermission((int) Math.ceil(amount)), 0L) / 1e9;
        WaitCause budget = unit == Unit.REQUESTS ? WaitCause.REQUEST_BUDGET : WaitCause.TOKEN_BUDGET;
        if (wait < 0) {
            deny(budget, ENTRY_RETRY_SECONDS);
        } else if (wait > seconds) {
            cause = budget;
            seconds = wait;
        }
    }

    private void deny(WaitCause why, double retrySeconds) {
        denied = true;
        cause = why;
        seconds = retrySeconds;
        giveBack();
    }

    /** The call was never sent. */
    public void giveBack() {
        Admitting.run(() -> slots.forEach(bulkhead -> guarded(bulkhead::releasePermission)));
        slots.clear();
        judge(breaker -> breaker.releasePermission());
    }

    /** The endpoint has answered, or has not failed for as long as a failure takes. */
    public void healthy() {
        judge(breaker -> report(breaker, () -> breaker.onSuccess(0, TimeUnit.NANOSECONDS)));
    }

    /** The failure counts against the given breaker. For any other, the attempt tells nothing. */
    public void failed(Supplier<CircuitBreaker> lookUp, Throwable failure) {
        guarded(() -> {
            CircuitBreaker blamed = lookUp.get();
            judge(breaker -> {
                if (!breaker.equals(blamed)) {
                    breaker.releasePermission();
                }
            });
            report(blamed, () -> blamed.onError(0, TimeUnit.NANOSECONDS, failure));
        });
    }

    /** An open breaker has no use for the results of earlier calls, and after a failed probe its counters throw on one. */
    private static void report(CircuitBreaker breaker, Runnable result) {
        if (breaker.getState() != CircuitBreaker.State.OPEN) {
            result.run();
        }
    }

    /** The attempt is over. */
    public void release() {
        judge(CircuitBreaker::releasePermission);
        Admitting.run(() -> slots.forEach(bulkhead -> guarded(bulkhead::onComplete)));
    }

    private void judge(Consumer<CircuitBreaker> verdict) {
        List<CircuitBreaker> breakers;
        synchronized (unjudged) {
            breakers = List.copyOf(unjudged);
            unjudged.clear();
        }
        breakers.forEach(breaker -> guarded(() -> verdict.accept(breaker)));
    }

    static void guarded(Runnable code) {
        guarded(
                () -> {
                    code.run();
                    return true;
                },
                true);
    }

    /** A decorator or an event consumer that throws must cost no call. */
    private static <T> T guarded(Supplier<T> code, T otherwise) {
        try {
            return code.get();
        } catch (Throwable failure) {
            if (!LOGGED.getAndSet(true)) {
                LOG.warn(
                        "An entry of a Resilience4j registry failed. Calls go on, and later failures are not logged",
                        failure);
            }
            return otherwise;
        }
    }
}
