package dev.ratelimit.internal.admission;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.CallOptions;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Fault;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

@ExtendWith(OutputCaptureExtension.class)
class IncidentsTest {

    private static void traffic(Sim sim, int seconds) {
        for (int i = 0; i < 4 * seconds; i++) {
            sim.call().start();
            sim.time.advance(0.25);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "true, the account has no credit, get through again",
        "false, so the breaker is open, the breaker is closed"
    })
    void aTroubleGetsOneLineWhenItStartsAndOneWhenItEnds(
            boolean billing, String start, String end, CapturedOutput output) {
        Sim sim = new Sim().always(billing ? Fault.noCredit() : Fault.overloaded());
        traffic(sim, 25);
        sim.provider = call -> SimCall.Answer.ok(0.1);
        traffic(sim, 25);
        assertThat(output.getOut()).containsOnlyOnce(start).containsOnlyOnce(end);
    }

    @Test
    void aStormStaysBounded(CapturedOutput output) {
        Sim sim = new Sim().always(Fault.noCredit());
        sim.batch(8000, call -> call.key("key-" + sim.calls.size() % 200));
        sim.finish();
        assertThat(output.getOut().lines().filter(line -> line.contains("are blocked")))
                .hasSize(20);
        assertThat(output.getOut()).containsOnlyOnce("Further incidents");
    }

    @ParameterizedTest
    @ValueSource(strings = {"requests=3", "tokens=70"})
    void aSpentDailyCeilingCountsAsBlockedAndIsLogged(String ceiling, CapturedOutput output) {
        Sim sim = new Sim("providers.p.limits." + ceiling, "providers.p.limits.period=1d");
        traffic(sim, 3);
        assertThat(sim.limiter.meters.get("ratelimit.scopes.blocked").gauge().value())
                .isOne();
        assertThat(output.getOut()).containsOnlyOnce("there is no room for them until 2027-03-02");
    }

    @ParameterizedTest
    @ValueSource(strings = {"équipe", "research team"})
    void anAccountMayHaveAnyOrdinaryName(String name) {
        Sim sim = new Sim("providers.p.accounts[0].name=" + name, "providers.p.accounts[0].api-keys=key-a");
        sim.one();
        sim.call().key("late").with(CallOptions.defaults().account(name)).start();
        assertThat(sim.finish().limiter.scopes()).extracting(ScopeView::account).containsExactly(name);
    }
}
