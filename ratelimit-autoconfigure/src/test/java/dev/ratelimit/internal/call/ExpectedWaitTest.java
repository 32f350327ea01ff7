package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallSpec;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.TimeSource;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a waiting call is told, against what then happens. */
class ExpectedWaitTest {

    private record Told(double at, RateLimitListener.Wait expects) {

        double end() {
            return at + Ticker.seconds(expects.expected().duration());
        }
    }

    private static SimCall start(Sim sim, CallOptions options, int tokens, List<Told> told) {
        return options.onWait(wait -> told.add(new Told(sim.time.now(), wait)))
                .apply(() -> sim.call().set(call -> call.tokens = tokens).start());
    }

    private static Sim spent(Quota quota, String... settings) {
        Sim sim = new Sim(settings).enforce(Dialect.OPENAI, quota.withFilled(0.02));
        sim.batch(3, call -> {});
        return sim.finish();
    }

    @ParameterizedTest
    @CsvSource({"60, 0, 40, 20", "600, 0, 400, 20", "0, 60000, 12, 3000", "1200, 200000, 150, 900", "20, 90000, 8, 500"
    })
    void forAStatedLimitItIsWithinAFifthOrASecond(int requests, int tokens, int calls, int size) {
        Sim sim = spent(Quota.perMinute(requests, tokens));
        Map<SimCall, List<Told>> all = new LinkedHashMap<>();
        for (int i = 0; i < calls; i++) {
            List<Told> told = new ArrayList<>();
            all.put(start(sim, CallOptions.defaults(), size / 2 + sim.random.nextInt(size), told), told);
        }
        sim.finish();
        assertThat(all.values()).filteredOn(told -> !told.isEmpty()).hasSizeGreaterThan(calls / 2);
        all.forEach((call, told) -> told.forEach(each -> assertThat(each.end())
                .as("told at %.1f", each.at)
                .isCloseTo(call.sentAt.get(0), within(Math.max(1, 0.2 * (call.sentAt.get(0) - each.at))))));
    }

    @Test
    void itIsToldAgainWhenOthersGoFirst() {
        Sim sim = spent(Quota.perMinute(60, 0));
        sim.batch(10, call -> {});
        List<Told> told = new ArrayList<>();
        SimCall call = start(sim, CallOptions.defaults().tenant("Zoë"), 20, told);
        sim.batch(6, chat -> chat.with(CallOptions.of(Priority.INTERACTIVE)));
        sim.finish();
        assertThat(told)
                .as("%s", told.stream().map(Told::end).toList())
                .hasSizeBetween(2, 4)
                .allSatisfy(each -> assertThat(each.expects)
                        .extracting(
                                RateLimitListener.Wait::tenant,
                                wait -> wait.expected().source())
                        .containsExactly("Zoë", TimeSource.PROVIDER));
        assertThat(told.get(told.size() - 1).end()).isCloseTo(call.sentAt.get(0), within(1.0));
    }

    @Test
    void anEstimateFindsTheScopeThatSpringAisBaseUrlAndKeyHaveMade() {
        Sim sim = new Sim("providers.spring-ai-openai.base-url=http://gate.test")
                .enforce(Dialect.OPENAI, Quota.perMinute(60, 0).withFilled(0.05));
        Consumer<SimCall> gate = call -> call.url = "http://gate.test/chat/completions";
        sim.batch(3, gate);
        sim.finish().batch(35, gate);
        assertThat(sim.limiter.api.estimate(CallSpec.of("openai", "m")).duration())
                .isBetween(Duration.ofSeconds(33), Duration.ofSeconds(37));
        assertThat(sim.limiter
                        .api
                        .estimate(CallSpec.of("openai", "m").withApiKey("another"))
                        .duration())
                .isZero();
    }
}
