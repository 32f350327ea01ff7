package dev.ratelimit.internal.admission;

import static java.util.Objects.requireNonNullElse;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallSpec;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.RateLimits;
import dev.ratelimit.Reply;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.observation.RateLimitsEndpoint;
import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.support.VirtualTicker;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import io.github.resilience4j.bulkhead.Bulkhead;
import io.github.resilience4j.bulkhead.BulkheadConfig;
import io.github.resilience4j.bulkhead.BulkheadRegistry;
import io.github.resilience4j.ratelimiter.RateLimiter;
import io.github.resilience4j.ratelimiter.RateLimiterConfig;
import io.github.resilience4j.ratelimiter.RateLimiterRegistry;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationHandler;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.springframework.context.ConfigurableApplicationContext;

class RegistriesAndMetersTest {

    private static final CallOptions TEAM = CallOptions.defaults().account("team");

    @Test
    void aPermitFromTheRegistryComesOutOfTheSameBudget() {
        Sim sim = new Sim().enforce(Dialect.OPENAI, Quota.perMinute(10, 0));
        sim.call().with(TEAM).start();
        sim.finish();
        RateLimiter limiter = sim.limiter.rateLimiters.rateLimiter("ratelimit:p/team/m:requests");
        List<Integer> taken = new ArrayList<>();
        limiter.getEventPublisher().onSuccess(event -> taken.add(event.getNumberOfPermits()));
        assertThat(limiter.getRateLimiterConfig().getLimitForPeriod()).isEqualTo(10);
        assertThat(limiter.acquirePermission(9)).isTrue();
        assertThat(limiter.acquirePermission()).isFalse();
        assertThat(sim.call().with(TEAM).start().sentAt).isEmpty();
        assertThat(limiter.getMetrics().getNumberOfWaitingThreads()).isOne();
        assertThat(sim.limiter
                        .meters
                        .get("ratelimit.remaining")
                        .tag("dimension", "requests")
                        .gauge()
                        .value())
                .isLessThan(1);
        sim.finish();
        assertThat(taken).containsExactly(9, 1);
    }

    @Test
    void aSlotFromTheRegistryHoldsUpCalls() {
        Sim sim = new Sim("providers.p.per-model.concurrent=1");
        sim.call().with(TEAM).start();
        sim.finish();
        Bulkhead bulkhead = sim.limiter.bulkheads.bulkhead("ratelimit:p/team/m");
        assertThat(bulkhead.tryAcquirePermission()).isTrue();
        SimCall call = sim.call().with(TEAM).start();
        sim.time.advance(5);
        assertThat(call.sentAt).isEmpty();
        bulkhead.onComplete();
        assertThat(call.sentAt).hasSize(1);
    }

    @Test
    void theCausesAddUpToTheWait() {
        Sim sim = new Sim("providers.p.per-model.concurrent=20")
                .enforce(Dialect.OPENAI, Quota.perMinute(300, 0).withFilled(0.3));
        sim.script(Fault.serverError(), Fault.rateLimited(Duration.ofSeconds(2)))
                .batch(300, call -> call.latency = 2);
        sim.finish();
        double waited = sim.calls.stream()
                .mapToDouble(call -> call.endedAt - call.latency - 0.04 * call.sentAt.size())
                .sum();
        Collection<Timer> timers = sim.limiter.meters.get("ratelimit.wait").timers();
        assertThat(timers.stream()
                        .mapToDouble(timer -> timer.totalTime(TimeUnit.SECONDS))
                        .sum())
                .isCloseTo(waited, within(0.01));
        assertThat(timers)
                .extracting(timer -> timer.getId().getTag("cause"))
                .contains("ramp", "concurrency", "request_budget", "server_hint", "local_backoff");
    }

    @Test
    void anObservationHasEachSetbackAndWait() {
        Sim sim = new Sim().script(Fault.serverError());
        List<String> events = new ArrayList<>();
        sim.limiter.observations.observationConfig().observationHandler(new ObservationHandler<>() {
            @Override
            public boolean supportsContext(Observation.Context context) {
                return true;
            }

            @Override
            public void onEvent(Observation.Event event, Observation.Context context) {
                events.add(event.getContextualName());
            }
        });
        SimCall call = sim.one();
        assertThat(events)
                .containsExactly(
                        "attempt ended with transient, status 500",
                        "waited " + Math.round(1000 * (call.gap(1) - 0.04)) + " ms for local_backoff");
    }

    @Test
    void tenThousandNamesMakeBoundedSeriesAndIdleScopesGoWithTheirMeters() {
        Sim sim = new Sim().enforce(Dialect.OPENAI, Quota.perMinute(100, 0));
        sim.batch(10_000, call -> call.key("key-" + sim.calls.size() % 3).model = "typo\\n" + sim.calls.size());
        assertThat(sim.finish().lost()).isZero();
        assertThat(sim.limiter.meters.getMeters().stream()
                        .map(meter -> meter.getId().getTag("model"))
                        .filter(Objects::nonNull)
                        .distinct())
                .hasSize(101)
                .contains("other")
                .noneMatch(name -> name.contains("\n"));
        assertThat(sim.limiter.rateLimiters.getAllRateLimiters()).hasSize(10_000);
        sim.time.advance(16 * 60);
        assertThat(sim.limiter.scopes()).isEmpty();
        assertThat(sim.limiter.meters.getMeters())
                .allMatch(meter -> requireNonNullElse(meter.getId().getTag("model"), "other")
                        .equals("other"));
        assertThat(sim.limiter.rateLimiters.getAllRateLimiters()).isEmpty();
        assertThat(sim.limiter.bulkheads.getAllBulkheads()).isEmpty();
        assertThat(sim.time.timers()).isZero();
    }

    @Test
    void aListenerGetsATimeOnlyWhenTheProviderGaveOne() {
        Sim sim = new Sim().script(Fault.serverError(), Fault.rateLimited(Duration.ofSeconds(50)));
        List<RateLimitListener.Wait> waits = new ArrayList<>();
        sim.limiter.listeners.add(new RateLimitListener() {
            @Override
            public void onWait(RateLimitListener.Wait wait) {
                waits.add(wait);
            }
        });
        sim.one();
        assertThat(waits)
                .extracting(RateLimitListener.Wait::cause)
                .containsExactly(WaitCause.LOCAL_BACKOFF, WaitCause.SERVER_HINT);
        assertThat(waits.get(0).availableAt()).isNull();
        assertThat(waits.get(1).availableAt())
                .isBetween(VirtualTicker.START.plusSeconds(50), VirtualTicker.START.plusSeconds(52));
    }

    @Test
    void anOperatorSeesPausesResumesAndResetsAScope() {
        Sim sim = new Sim()
                .enforce(Dialect.OPENAI, Quota.perMinute(100, 0))
                .script(Fault.serverError().withHeader("x-request-id", "req_1"));
        sim.one();
        RateLimitsEndpoint endpoint = sim.limiter.endpoint();
        ScopeView scope = endpoint.scopes("p", null, "m").scopes().get(0);
        assertThat(scope.limits())
                .extracting(ScopeView.LimitView::source)
                .containsExactly(ScopeView.Source.RAMP, ScopeView.Source.HEADER);
        assertThat(scope.recentAttempts().get(1))
                .extracting(
                        ScopeView.AttemptView::status, ScopeView.AttemptView::code, ScopeView.AttemptView::requestId)
                .containsExactly(500, "server_error", "req_1");
        assertThat(endpoint.scopes(null, null, "nope").matching()).isZero();
        endpoint.change("pause", "p", null, null, null, "3600");
        SimCall held = sim.call().start();
        sim.time.advance(1800);
        assertThat(held.sentAt).isEmpty();
        endpoint.change("resume", null, null, null, true, null);
        assertThat(held.sentAt).hasSize(1);
        sim.finish();
        endpoint.change("reset", null, null, null, true, null);
        assertThat(sim.limiter.scopes().get(0).limits()).hasSize(1);
    }

    @Test
    void entriesThatTheApplicationReplacesAreObeyed() {
        Sim sim = new Sim();
        sim.call().with(TEAM).start();
        sim.finish();
        RateLimiter one = RateLimiter.of(
                "mine",
                RateLimiterConfig.custom()
                        .limitForPeriod(1)
                        .limitRefreshPeriod(Duration.ofDays(1))
                        .timeoutDuration(Duration.ZERO)
                        .build());
        sim.limiter.rateLimiters.replace("ratelimit:p/team/m:requests", one);
        List<SimCall> calls = sim.batch(6, call -> call.with(TEAM).latency = 10);
        sim.time.advance(20);
        assertThat(calls).filteredOn(call -> !call.sentAt.isEmpty()).hasSize(1);
        sim.limiter.bulkheads.replace(
                "ratelimit:p/team/m",
                Bulkhead.of(
                        "mine", BulkheadConfig.custom().maxConcurrentCalls(2).build()));
        sim.limiter.rateLimiters.remove("ratelimit:p/team/m:requests");
        sim.time.advance(5);
        assertThat(calls).filteredOn(call -> !call.sentAt.isEmpty()).hasSize(3);
        assertThat(sim.finish().lost()).isZero();
        assertThat(sim.limiter
                        .meters
                        .get("ratelimit.wait")
                        .tags("cause", "request_budget", "priority", "normal")
                        .timer()
                        .totalTime(TimeUnit.SECONDS))
                .isGreaterThan(5 * 19);
    }

    @Test
    void aReplacedEntryIsAskedBesideTheConfiguredCeilingAtEveryLevel() {
        Sim sim = new Sim("providers.p.per-model.requests=60");
        sim.call().with(TEAM).start();
        sim.finish();
        sim.limiter.rateLimiters.replace(
                "ratelimit:p/team/m:requests",
                RateLimiter.of(
                        "roomy",
                        RateLimiterConfig.custom().limitForPeriod(10_000).build()));
        List<SimCall> calls = sim.batch(30, call -> call.with(TEAM).latency = 100);
        sim.time.advance(5);
        assertThat(calls).filteredOn(call -> !call.sentAt.isEmpty()).hasSizeBetween(4, 6);

        Bulkhead closed = Bulkhead.of(
                "closed", BulkheadConfig.custom().maxConcurrentCalls(0).build());
        sim.limiter.bulkheads.bulkhead("ratelimit:p");
        sim.limiter.bulkheads.replace("ratelimit:p", closed);
        sim.time.advance(10);
        assertThat(calls).filteredOn(call -> !call.sentAt.isEmpty()).hasSizeBetween(4, 6);
    }

    @Test
    void aDecoratorSeesEveryPermitOfEveryScopeOutsideTheLockAndCannotCostACall() {
        Sim sim = new Sim("metrics.max-scopes=1")
                .enforce(Dialect.OPENAI, Quota.perMinute(60, 0).withFilled(0.1));
        AtomicInteger permits = new AtomicInteger();
        sim.batch(2, call -> call.key("k" + sim.calls.size()));
        sim.finish();
        for (RateLimiter real : sim.limiter.rateLimiters.getAllRateLimiters()) {
            sim.limiter.rateLimiters.replace(real.getName(), (RateLimiter) Proxy.newProxyInstance(
                    getClass().getClassLoader(), new Class<?>[] {RateLimiter.class}, (self, method, arguments) -> {
                        Object result = method.invoke(real, arguments);
                        // Another thread gets the lock only if this one does not hold it.
                        if (method.getName().equals("reservePermission")
                                && CompletableFuture.supplyAsync(sim.limiter.controls::queueUsage)
                                                .get(30, TimeUnit.SECONDS)
                                        >= 0
                                && permits.incrementAndGet() == 3) {
                            throw new LinkageError("decorator");
                        }
                        return result;
                    }));
        }
        sim.batch(40, call -> call.key("k" + sim.calls.size() % 2));
        assertThat(sim.finish().lost()).isZero();
        assertThat(permits).hasValue(40 + sim.refused);
        assertThat(sim.end()).isGreaterThan(13);
    }

    @Test
    void anEntryThatIsLookedUpBeforeAnyCallIsTheRealOneAndOnlyItsMetersAreBounded() {
        try (ConfigurableApplicationContext context = Apps.start(
                Sim.BASE,
                List.of(),
                "ratelimit.metrics.max-scopes=2",
                "ratelimit.providers.fake.per-model.requests=10",
                "ratelimit.providers.fake.per-model.period=1d")) {
            RateLimiter early = context.getBean(RateLimiterRegistry.class).rateLimiter("ratelimit:fake/-/m0:requests");
            IntStream.range(0, 9)
                    .forEach(model -> assertThatCode(() -> context.getBean(RateLimits.class)
                                    .call(
                                            CallSpec.of("fake", "m" + model),
                                            () -> "",
                                            text -> Reply.success(),
                                            error -> null))
                            .doesNotThrowAnyException());
            assertThat(early.getMetrics().getAvailablePermissions()).isEqualTo(9);
            assertThat(context.getBean(BulkheadRegistry.class).getAllBulkheads())
                    .hasSize(9);
            assertThat(context.getBean(MeterRegistry.class)
                            .get("resilience4j.ratelimiter.available.permissions")
                            .meters())
                    .hasSize(2);
        }
    }
}
