package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Allowance;
import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.CallSpec;
import dev.ratelimit.CapPeriod;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.RateLimits;
import dev.ratelimit.Refusal;
import dev.ratelimit.Reply;
import dev.ratelimit.internal.budget.Usage;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.support.VirtualTicker;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import io.micrometer.core.instrument.Counter;
import java.math.BigDecimal;
import java.net.ConnectException;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A tenant pays for what it got, exactly, and in the period that it was sent in. */
class UsageTest {
    private static final String[] PRICES = {
        "prices[0].model=m",
        "prices[0].input=0.1",
        "prices[0].output=0.3",
        "prices[0].cached-input=0.0375",
        "prices[1].model=m-large",
        "prices[1].input=10",
        "prices[1].output=30",
        "prices[2].model=local",
        "prices[2].input=0",
        "prices[2].output=0"
    };

    private final List<RateLimitListener.Usage> heard = new ArrayList<>();

    private Sim sim(String... settings) {
        Sim sim = new Sim(Stream.concat(Stream.of(PRICES), Stream.of(settings)).toArray(String[]::new))
                .enforce(Dialect.OPENAI, Quota.unlimited());
        sim.limiter.listeners.add(new RateLimitListener() {
            @Override
            public void onUsage(Usage usage) {
                heard.add(usage);
            }
        });
        return sim;
    }

    private static SimCall ann(Sim sim) {
        return sim.call().with(CallOptions.defaults().tenant("ann"));
    }

    private static Allowance allowance(Sim sim) {
        return sim.limiter.api.allowances("ann").join().getFirst();
    }

    @Test
    void moneyAddsUpExactlyAndTheLongestPrefixGivesThePrice() {
        Sim sim = sim("per-tenant.spend=5", "per-tenant.period=month");
        sim.provider = call -> SimCall.Answer.of(
                Fault.of(
                        200,
                        "{\"usage\":{\"prompt_tokens\":10,\"completion_tokens\":1,\"prompt_tokens_details\":{\"cached_tokens\":3}}}"));
        IntStream.range(0, 1000).forEach(i -> ann(sim).start());
        ann(sim).set(call -> call.model = "m-large-2027").start();
        sim.finish();

        assertThat(heard).hasSize(1001).noneMatch(RateLimitListener.Usage::estimated);
        assertThat(heard.getFirst().cost()).isEqualByComparingTo("0.0000011125");
        assertThat(heard.getFirst().tenant()).isEqualTo("ann");
        assertThat(allowance(sim).used()).isEqualByComparingTo("0.0012425");
        assertThat(allowance(sim).left()).isEqualByComparingTo("4.9987575");
    }

    @Test
    void aModelWithNoPriceCountsAtTheHighestAndAFreeOnePassesASpentCap() {
        Sim sim = sim("per-tenant.spend=0.001", "per-tenant.period=day");
        ann(sim).set(call -> call.model = "new").start();
        sim.finish();
        SimCall paid = ann(sim).start();
        SimCall free = ann(sim).set(call -> call.model = "local").start();
        sim.finish();

        assertThat(heard).extracting(RateLimitListener.Usage::cost).containsExactly(null, BigDecimal.ZERO);
        assertThat(allowance(sim).used()).isEqualByComparingTo("0.0014");
        assertThat(paid.reason()).isEqualTo(Refusal.Reason.TENANT_LIMIT);
        assertThat(free.succeeded()).isTrue();
    }

    @Test
    void theApplicationsCapCountsEveryTenantAndCallsWithNone() {
        Sim sim = sim("limits.requests=5", "limits.period=week", "per-tenant.requests=3", "per-tenant.period=day");
        List<SimCall> anns =
                sim.batch(4, call -> call.with(CallOptions.defaults().tenant("ann")));
        List<SimCall> others = sim.finish().batch(3, call -> {});
        sim.finish();

        assertThat(anns).extracting(SimCall::reason).containsExactly(null, null, null, Refusal.Reason.TENANT_LIMIT);
        assertThat(others).extracting(SimCall::reason).containsExactly(null, null, Refusal.Reason.QUOTA);
        assertThat(sim.limiter.api.allowances().join().getFirst().used()).isEqualByComparingTo("5");
        assertThat(sim.limiter.meters.get("ratelimit.untenanted").counters().stream()
                        .mapToDouble(Counter::count)
                        .sum())
                .isEqualTo(3);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {"choices":[{"delta":{"content":"#"}}]}                         | {"choices":[{"delta":{"role":"assistant"}}]}                       | 20
            {"type":"content_block_delta","delta":{"text":"#"}}             | {"type":"message_start","message":{"usage":{"input_tokens":7,"output_tokens":1}}} | 7
            {"type":"response.output_text.delta","delta":"#"}               | {"type":"response.output_text.done","text":"said before"}          | 20
            {"candidates":[{"content":{"parts":[{"text":"#"}]}}]}           | {}                                                                 | 20
            {"message":{"content":"#"},"done":false}                        | {}                                                                 | 20
            """)
    void aStreamThatIsStoppedCostsTheTextThatPassed(String event, String other, long input) {
        Sim sim = sim("per-tenant.tokens=100000", "per-tenant.period=day");
        SimCall call = ann(sim).set(each -> each.outputCap = 4000).set(each -> each.stream = true);
        sim.queueing = (each, reply) -> {
            reply.firstToken();
            reply.pass(other);
            IntStream.range(0, 500).forEach(i -> reply.pass(event.replace("#", "eight ch")));
            each.cancel();
        };
        call.start();
        sim.finish();

        assertThat(heard).singleElement().satisfies(usage -> {
            assertThat(usage.estimated()).isTrue();
            assertThat(usage.inputTokens()).isEqualTo(input);
            assertThat(usage.outputTokens()).isEqualTo(1001);
        });
        assertThat(allowance(sim).used()).isEqualByComparingTo(BigDecimal.valueOf(input + 1001));
    }

    @Test
    void aCallThatNeverArrivesCostsNothingAndOneThatIsRetriedCountsOnce() {
        Sim sim = sim("per-tenant.requests=9", "per-tenant.period=day");
        sim.script(Fault.overloaded(), Fault.serverError());
        ann(sim).start();
        sim.finish().provider = call -> SimCall.Answer.failing(new ConnectException("provider.test:80"));
        ann(sim).start();
        sim.finish().limiter.controls.pause(scope -> true, Duration.ofMinutes(1));
        ann(sim).start().cancel();

        assertThat(heard).extracting(RateLimitListener.Usage::tokens).containsExactly(60L);
        assertThat(allowance(sim).used()).isEqualByComparingTo("1");
    }

    @Test
    void aCallThatEndsAfterMidnightLeavesTheNewDayAlone() {
        Sim sim = sim("per-tenant.tokens=10000", "per-tenant.period=day", "time-zone=Pacific/Auckland");
        sim.time.advance(3570);
        ann(sim).set(call -> call.outputCap = 4000)
                .set(call -> call.latency = 60)
                .start();
        sim.time.advance(30);
        ann(sim).start();
        sim.finish();

        assertThat(allowance(sim).used()).isEqualByComparingTo("60");
        assertThat(allowance(sim).fullAt()).isEqualTo("2027-03-02T11:00:00Z");
    }

    @Test
    void aRefusalNamesTheDayInTheTimeZoneThroughAnyClient() {
        Sim sim = sim("per-tenant.requests=1", "per-tenant.period=month", "time-zone=Europe/Berlin");
        ann(sim).start();
        sim.finish();
        CallOutcome outcome =
                CallOutcome.fromHeader(ann(sim).start().outcome.toHeader()).orElseThrow();

        assertThat(outcome.refusal().userMessage(VirtualTicker.START)).endsWith("on 1 April.");
    }

    @ParameterizedTest
    @CsvSource({
        "day,   2027-03-27T23:00:00Z, Europe/Berlin,    2027-03-28T22:00:00Z",
        "day,   2027-10-30T22:00:00Z, Europe/Berlin,    2027-10-31T23:00:00Z",
        "day,   2027-09-04T12:00:00Z, America/Santiago, 2027-09-05T04:00:00Z",
        "week,  2027-03-01T00:00:00Z, UTC,              2027-03-08T00:00:00Z",
        "month, 2027-01-31T12:00:00Z, UTC,              2027-02-01T00:00:00Z",
        "month, 2028-02-29T23:59:59Z, UTC,              2028-03-01T00:00:00Z",
        "month, 2027-12-31T20:00:00Z, Asia/Tokyo,       2028-01-31T15:00:00Z"
    })
    void periodsEndAtMidnightAcrossClockChangesAndShortMonths(String name, Instant now, ZoneId zone, Instant end) {
        CapPeriod period = Map.of("day", CapPeriod.DAY, "week", CapPeriod.WEEK, "month", CapPeriod.MONTH)
                .get(name);
        assertThat(period.endAfter(now, now, zone)).isEqualTo(end);
    }

    @Test
    void aCallOfUnknownSizeDoesNotPassASpentCapAndANestedOneDoesNotWaitForItsParent() throws Exception {
        RateLimits limits =
                sim("per-tenant.tokens=100", "per-tenant.period=day", "per-tenant.concurrent=1").limiter.api;
        CallOptions ann = CallOptions.defaults().tenant("ann");
        Callable<String> inner = () -> limits.call(
                CallSpec.of("anthropic", "m").withOptions(ann), () -> "inner", _ -> Reply.success(60, 60), _ -> null);

        assertThat(limits.call(
                        CallSpec.of("openai", "m").withTokens(10, 4000).withOptions(ann),
                        inner,
                        _ -> Reply.success(1, 1),
                        _ -> null))
                .isEqualTo("inner");
        assertThatThrownBy(inner::call).hasMessageContaining("TENANT_LIMIT");
    }
}
