package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.CallOptions;
import dev.ratelimit.internal.admission.ObservedRefusals;
import dev.ratelimit.internal.observation.RateLimitsEndpoint;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Quota;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ObserveModeTest {

    private static List<SimCall> steady(Sim sim, int calls, double apart) {
        return Stream.generate(() -> {
                    sim.time.advance(apart);
                    return sim.call()
                            .with(CallOptions.defaults().tenant("ann").deadline(Duration.ofMillis(1)))
                            .start();
                })
                .limit(calls)
                .toList();
    }

    @ParameterizedTest
    @EnumSource(names = {"OPENAI", "SILENT"})
    void itSendsEveryCallOnceAndAtOnceAndReportsWhatItForesaw(Dialect dialect) {
        Sim sim = new Sim("providers.p.mode=observe", "providers.p.limits.requests=1", "per-tenant.requests=1")
                .enforce(dialect, Quota.perMinute(300, 0).withFilled(0.1));
        List<SimCall> calls = steady(sim, 600, 0.1);
        sim.finish();
        assertThat(calls).allSatisfy(call -> assertThat(call.sentAt).containsExactly(call.startedAt));
        ObservedRefusals seen = sim.limiter.controls.foresight().get("p");
        assertThat(seen)
                .extracting(ObservedRefusals::calls, ObservedRefusals::refused)
                .containsExactly(600L, (long) sim.refused);
        assertThat(seen.foreseen()).isGreaterThan(seen.refused() / 2);
        assertThat(seen.foreseenWrongly()).isLessThan(seen.calls() / 4);
        assertThat(sim.limiter.scopes().get(0).limits())
                .anySatisfy(limit -> assertThat(limit.limit()).isCloseTo(300, within(45.0)));
        assertThat(sim.limiter.running()).isZero();
    }

    @Test
    void anOperatorSwitchesToEnforcingWhatWasLearned() {
        Sim sim = new Sim("mode=observe")
                .enforce(Dialect.OPENAI, Quota.perMinute(300, 0).withFilled(0.1));
        steady(sim, 600, 0.1);
        RateLimitsEndpoint endpoint = sim.finish().limiter.endpoint();
        endpoint.change("enforce", "p", null, null, null, null);
        assertThat(endpoint.scopes(null, null, null).observing())
                .contains("openai")
                .doesNotContain("p");
        int refused = sim.refused;
        double start = sim.time.now();
        assertThat(sim.batch(100, call -> {})).satisfies(batch -> sim.finish()).allMatch(SimCall::succeeded);
        assertThat(sim.refused).isEqualTo(refused);
        assertThat(sim.end() - start).isLessThan(22);
        assertThatThrownBy(() -> endpoint.change("observe", "nobody", null, null, null, null))
                .hasMessageContaining("no such provider");
    }
}
