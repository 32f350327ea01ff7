package dev.ratelimit.admission;

import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerConfig;
import java.time.Clock;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** The health of one base URL: Resilience4j's circuit breaker, and the time of its next probe. */
final class Breaker {

    private static final int WINDOW = 20;
    private static final double PROBE_SECONDS = 10;

    final String baseUrl;
    final CircuitBreaker circuit;
    final Set<Lane> waiting = new LinkedHashSet<>();
    int lanes;
    private double probeAt;

    Breaker(String baseUrl, Clock clock) {
        this.baseUrl = baseUrl;
        // The probe's time is kept here, on the monotonic clock, so the breaker itself never leaves the open state.
        this.circuit = CircuitBreaker.of(
                "ratelimit:" + baseUrl,
                CircuitBreakerConfig.custom()
                        .clock(clock)
                        .slidingWindowSize(WINDOW)
                        .minimumNumberOfCalls(WINDOW)
                        .failureRateThreshold(50)
                        .permittedNumberOfCallsInHalfOpenState(1)
                        .waitDurationInOpenState(Duration.ofDays(365))
                        .build());
    }

    boolean isOpen() {
        CircuitBreaker.State state = circuit.getState();
        return state == CircuitBreaker.State.OPEN
                || state == CircuitBreaker.State.HALF_OPEN
                || state == CircuitBreaker.State.FORCED_OPEN;
    }

    @Nullable
    Brake brake(double now) {
        boolean forced = circuit.getState() == CircuitBreaker.State.FORCED_OPEN;
        return forced || (isOpen() && now < probeAt)
                ? Brake.of(WaitCause.OPEN_BREAKER, forced ? PROBE_SECONDS : probeAt - now, TimeSource.LOCAL_SCHEDULE)
                : null;
    }

    /** A call goes out; true if it is a probe. A slow probe does not hold up the next one. */
    boolean send(double now) {
        if (!isOpen()) {
            return false;
        }
        if (circuit.getState() == CircuitBreaker.State.OPEN) {
            circuit.transitionToHalfOpenState();
        }
        probeAt = now + PROBE_SECONDS;
        return true;
    }

    /** Counts a result; true if that closed the breaker. Once it is open, only probes count. */
    boolean record(boolean healthy, boolean probe, double now) {
        boolean wasOpen = isOpen();
        if (wasOpen && !probe) {
            return false;
        }
        if (healthy) {
            circuit.onSuccess(0, TimeUnit.NANOSECONDS);
        } else {
            circuit.onError(0, TimeUnit.NANOSECONDS, new Outage());
        }
        probeAt = isOpen() ? now + PROBE_SECONDS : probeAt;
        return wasOpen && !isOpen();
    }

    /** A probe's answer said nothing about health, so the next call may try. */
    void inconclusive(double now) {
        probeAt = now;
    }

    /** Carries no provider text into the breaker's events. */
    private static final class Outage extends Exception {
        private static final long serialVersionUID = 1;

        Outage() {
            super("The endpoint failed or is overloaded", null, false, false);
        }
    }
}
