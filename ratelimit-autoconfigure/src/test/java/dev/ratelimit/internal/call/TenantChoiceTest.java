package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.support.VirtualTicker;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The application decides who the tenant is, and tells a capped one when to come back. */
class TenantChoiceTest {

    private final Sim sim = new Sim("per-tenant.requests=1", "per-tenant.period=30d");

    private SimCall callAs(String header) {
        SimCall call = sim.call().with(CallOptions.defaults().tenant(header)).start();
        sim.finish();
        return call;
    }

    @Test
    void aRelayedHeaderDoesNotGetRoundTheResolversTenant() {
        sim.limiter.engine.resolvers().set(List.of(() -> CallOptions.defaults().tenant("mallory")));

        assertThat(callAs("one").succeeded()).isTrue();
        assertThat(callAs("two").reason()).isEqualTo(Refusal.Reason.TENANT_LIMIT);
    }

    @Test
    void aHeaderNamesTheTenantWhereNothingElseDoes() {
        sim.limiter.engine.resolvers().set(List.of(() -> CallOptions.of(Priority.BACKGROUND)));

        assertThat(List.of(callAs("one"), callAs("two"))).allMatch(SimCall::succeeded);
    }

    @Test
    void aCapThatIsDaysAwayIsGivenAsADate() {
        callAs("one");

        assertThat(callAs("one").outcome.refusal().userMessage(VirtualTicker.START))
                .endsWith("again on 31 March.");
    }
}
