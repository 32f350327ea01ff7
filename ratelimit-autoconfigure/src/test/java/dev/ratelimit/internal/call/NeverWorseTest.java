package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.io.IOException;
import java.net.ConnectException;
import java.net.URI;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** The starter's own rules cost no call, hold nobody through an outage, and give no key away. */
class NeverWorseTest {

    private static final String[] TO_WEST = {
        "providers.p.type=openai", "providers.west.base-url=http://west.test", "providers.west.type=openai",
        "fallbacks[0].provider=p", "fallbacks[0].when=overload", "fallbacks[0].alternatives[0].provider=west",
        "fallbacks[0].alternatives[0].api-key=west-key", "fallbacks[0].alternatives[0].model=chat-west"
    };

    private static SimCall post(Sim sim, String path, String json) {
        return sim.call()
                .set(call -> {
                    call.url = Sim.BASE + path;
                    call.body = json.replace('\'', '"');
                })
                .start();
    }

    private static <T> T inWebRequest(Supplier<T> work) {
        WebRequest.Accessor current = new WebRequest.Accessor();
        current.setValue(new WebRequest());
        try {
            return work.get();
        } finally {
            current.setValue();
        }
    }

    private static <T> T inTransaction(Supplier<T> work) {
        TransactionSynchronizationManager.setActualTransactionActive(true);
        try {
            return work.get();
        } finally {
            TransactionSynchronizationManager.clear();
        }
    }

    @Test
    void aColdScopeSendsItsFirstCallsAtOnceAndRampsNoWebRequest() {
        assertThat(new Sim().batch(200, _ -> {}))
                .filteredOn(call -> !call.sentAt.isEmpty())
                .hasSize(Sim.COLD_BURST);
        assertThat(inWebRequest(() -> new Sim().batch(200, _ -> {})))
                .allMatch(call -> call.sentAt.equals(List.of(0.0)));
    }

    @Test
    void aCallThatOnlyTheRampHoldsIsSentWhenTheQueueIsFull() {
        Sim sim = new Sim("queue.max-calls=10");
        sim.batch(200, _ -> {});
        assertThat(sim.finish().lost()).isZero();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aWebRequestOrATransactionHearsOfAnOutageWithinFiveSeconds(boolean web) {
        Sim sim = new Sim().always(Fault.serverError());
        for (int second = 0; second < 60; second++) {
            Supplier<SimCall> start = () -> sim.call().start();
            (web ? inWebRequest(start) : inTransaction(start)).latency = 0;
            sim.time.advance(1);
        }
        assertThat(sim.finish().calls)
                .allMatch(call -> call.status == 500 && call.endedAt - call.startedAt < 5 + 0.04 * call.sentAt.size());
    }

    @Test
    void aHostThatWasNeverReachedFailsCallsSoonButBackgroundOnesWait() {
        Sim sim = new Sim();
        sim.provider =
                _ -> sim.time.now() < 20 ? SimCall.Answer.failing(new ConnectException()) : SimCall.Answer.ok(0.1);
        List<SimCall> normal = sim.batch(20, _ -> {});
        List<SimCall> background = sim.batch(20, call -> call.with(CallOptions.of(Priority.BACKGROUND)));
        sim.finish();
        assertThat(normal).allMatch(call -> !call.succeeded() && call.endedAt < 5.5);
        assertThat(background).allMatch(SimCall::succeeded);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"too many concurrent streams", "stream was reset: REFUSED_STREAM", "Tunnel failed, got: 502"})
    void whatWasProvablyNotDeliveredIsSentAgainWhateverItsEffects(String failure) {
        Sim sim = new Sim();
        sim.provider = call ->
                call.sentAt.size() < 3 ? SimCall.Answer.failing(new IOException(failure)) : SimCall.Answer.ok(0.1);
        post(sim, "/v1/responses", "{'model':'m','input':'a','background':true}");
        assertThat(sim.finish().lost()).isZero();
    }

    @ParameterizedTest
    @ValueSource(strings = {"/invoices/generate", "/surveys/7/responses", "/support/messages"})
    void theEndOfAPathAloneMakesNoGeneration(String path) {
        Sim sim = new Sim().always(Fault.serverError());
        SimCall call = post(sim, path, "{'customer':7}");
        sim.finish();
        assertThat(call.sentAt).hasSize(1);
    }

    @Test
    void aRefusedProbeCostsItsCallNoAttempt() {
        Sim sim = new Sim("retry.max-attempts=1")
                .enforce(Dialect.SILENT, Quota.perMinute(600, 0).withBurstSeconds(2));
        sim.batch(3000, _ -> {});
        sim.time.advance(30);
        int refused = sim.refused;
        assertThat(sim.finish().refused).isGreaterThan(refused);
        assertThat(sim.calls)
                .filteredOn(call -> call.endedAt > 30)
                .filteredOn(call -> !call.succeeded())
                .hasSizeLessThan((sim.refused - refused) / 4);
    }

    @Test
    void modelsWithEqualButSeparateQuotasDoNotSlowEachOther() {
        Quota quota = Quota.perMinute(600, 0).withFilled(0.1);
        Sim sim = new Sim("providers.p.type=openai").enforce(Dialect.OPENAI, quota);
        sim.batch(1200, call -> call.model = "m" + sim.calls.size() % 2);
        assertThat(sim.finish().lost()).isZero();
        assertThat(sim.end()).isLessThan(1.05 * 54 + 1);
    }

    @Test
    void aSpentWorkspaceBlocksNoOther() {
        Sim sim = new Sim("providers.p.type=anthropic");
        sim.provider = call ->
                call.headers.containsValue("spent") ? SimCall.Answer.of(Fault.noCredit()) : SimCall.Answer.ok(0.1);
        sim.batch(50, call -> call.headers.put("anthropic-workspace-id", "spent"));
        assertThat(sim.finish().limiter.controls.blocked()).isOne();
        SimCall other = sim.call()
                .set(call -> call.headers.put("anthropic-workspace-id", "other"))
                .start();
        sim.finish();
        assertThat(other.succeeded()).isTrue();
    }

    @ParameterizedTest
    @CsvSource({"/v1/embeddings,false", "/v1/chat/completions,true"})
    void aRuleWithNoModelNeverChangesTheModelOfAnEmbedding(String path, boolean fallsBack) {
        Sim sim = new Sim(TO_WEST);
        sim.provider = call -> call.reroute() == null ? SimCall.Answer.of(Fault.overloaded()) : SimCall.Answer.ok(0.1);
        SimCall call = post(sim, path, "{'model':'m','input':'a'}");
        sim.finish();
        assertThat(call.succeeded()).isEqualTo(fallsBack);
    }

    @Test
    void aRuleThatCouldSendAKeyToAHostThatACallerChoseStopsStartUp() {
        assertThatThrownBy(() -> new Sim(
                        "providers.azure.type=azure-openai",
                        "fallbacks[0].provider=azure",
                        "fallbacks[0].when=overload",
                        "fallbacks[0].alternatives[0].provider=azure",
                        "fallbacks[0].alternatives[0].api-key=operators-key"))
                .hasMessageContaining("ratelimit.fallbacks[0].alternatives[0]");
    }

    @Test
    void aKeyThatHasBecomePartOfAPropertysNameIsNotPrinted() {
        Throwable failure = catchThrowable(() -> new Sim("providers.p.pool[0].api-key:sk-secret123=x"));
        assertThat(failure).hasMessageContaining("providers.p.pool[0].api-key");
        assertThat(org.assertj.core.util.Throwables.getStackTrace(failure)).doesNotContain("secret123");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "eu.openrouter.ai/api/v1",
                "us.openrouter.ai/api/v1",
                "api.eu.mistral.ai/v1",
                "w1.cn-beijing.maas.aliyuncs.com/compatible-mode/v1"
            })
    void regionalHostsAreCovered(String base) {
        assertThat(new Sim().limiter.engine.endpoints().find(URI.create("https://" + base + "/chat/completions")))
                .isNotNull();
    }
}
