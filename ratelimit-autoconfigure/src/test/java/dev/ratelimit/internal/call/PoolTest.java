package dev.ratelimit.internal.call;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.io.IOException;
import java.net.ConnectException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PoolTest {

    private static final Map<String, Integer> QUOTAS = Map.of("key-a", 300, "key-b", 600, "key-c", 1500);

    private final Sim sim = new Sim(
            "providers.p.pool[0].api-key=key-a",
            "providers.p.pool[1].api-key=key-b",
            "providers.p.pool[2].api-key=key-c",
            "providers.p.pool[2].base-url=http://west.test");

    private final Map<String, Integer> served = new HashMap<>();
    private Function<SimCall, SimCall.Answer> largest;

    private static String key(SimCall call) {
        return (call.reroute() == null
                        ? call.headers.get("Authorization")
                        : call.reroute().headers().get("Authorization").get(0))
                .replace("Bearer ", "");
    }

    @BeforeEach
    void members() {
        sim.provider = call -> {
            String key = key(call);
            call.account = key;
            SimCall.Answer answer = largest != null && key.equals("key-c")
                    ? largest.apply(call)
                    : sim.answer(
                            call,
                            Dialect.OPENAI,
                            Quota.perMinute(QUOTAS.getOrDefault(key, 60), 0).withFilled(0.02));
            served.merge(key, answer.response() != null && answer.response().status() == 200 ? 1 : 0, Integer::sum);
            return answer;
        };
    }

    @Test
    void aBatchFillsAllMembersInProportion() {
        sim.batch(2400, call -> call.with(CallOptions.of(Priority.BACKGROUND)));
        assertThat(sim.finish().lost()).isZero();
        assertThat(sim.end()).isLessThan(1.03 * (0.98 * 60 + 0.54));
        QUOTAS.forEach((key, quota) -> assertThat(served.get(key)).isCloseTo(quota, within(quota / 20)));
        assertThat(sim.refusedLater).isLessThan(12);
        assertThat(sim.refused - sim.refusedLater).isLessThan(QUOTAS.size() * Sim.COLD_BURST);
    }

    @ParameterizedTest
    @ValueSource(strings = {"no credit", "rejected", "forbidden", "server error", "overloaded", "unreachable", "reset"})
    void aMemberThatFailsInMidJobIsPassedOver(String trouble) {
        sim.batch(1600, call -> {});
        sim.time.advance(20);
        largest = call -> switch (trouble) {
            case "no credit" -> SimCall.Answer.of(Fault.noCredit());
            case "rejected" -> SimCall.Answer.of(Fault.of(401, "{}"));
            case "forbidden" -> SimCall.Answer.of(Fault.of(403, "{}"));
            case "server error" -> SimCall.Answer.of(Fault.serverError());
            case "overloaded" -> SimCall.Answer.of(Fault.overloaded());
            default ->
                SimCall.Answer.failing(trouble.equals("reset") ? new IOException("reset") : new ConnectException());
        };
        assertThat(sim.finish().lost()).isZero();
        assertThat(sim.calls).allMatch(call -> call.accepted == 1);
        assertThat(sim.end()).isLessThan(80);
        assertThat(sim.calls.stream().mapToInt(call -> call.sentAt.size()).sum() - (sim.refused - sim.refusedLater))
                .isLessThan(1660);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            own   | /v1/chat/completions | {'model':'m'}                                          | false
            key-b | /v1/chat/completions | {'model':'m'}                                          | true
            key-b | /v1/responses        | {'model':'m','store':false}                            | true
            key-b | /v1/responses        | {'model':'m'}                                          | false
            key-b | /v1/responses        | {'model':'m','store':false,'previous_response_id':'r'} | false
            key-b | /v1/responses        | {'model':'m','store':false,'reasoning':{'effort':'low'}} | false
            key-b | /v1/responses        | {'model':'m','store':false,'include':['reasoning.encrypted_content']} | false
            key-b | /v1/messages         | {'model':'m','thinking':{'type':'enabled'}}            | false
            key-b | /v1/chat/completions | {'model':'m','store':true}                             | false
            key-b | /v1/files            | {}                                                     | false
            """)
    void onlyAMembersCallThatNeitherUsesNorLeavesStateIsPooled(String key, String path, String body, boolean pooled) {
        sim.batch(60, call -> call.key(key).set(each -> each.url = Sim.BASE + path).body = body.replace('\'', '"'));
        assertThat(sim.finish().lost()).isZero();
        assertThat(served).hasSize(pooled ? 3 : 1).containsKey(key);
    }

    @Test
    void callsThatShareALongPrefixStayTogetherWhileThereIsRoom() {
        Map<Integer, Set<String>> keys = new HashMap<>();
        for (int i = 0; i < 60; i++) {
            String body = "{\"model\":\"m\",\"messages\":[\"" + ("manual " + i % 12 + " ").repeat(600)
                    + "\",\"question " + i + "\"]}";
            SimCall call = sim.call()
                    .key("key-" + (char) ('a' + i / 12 % 2))
                    .set(each -> each.body = body)
                    .start();
            sim.finish();
            keys.computeIfAbsent(i % 12, prefix -> new HashSet<>()).add(key(call));
        }
        assertThat(keys.values()).allMatch(used -> used.size() == 1);
        assertThat(served).hasSize(3);
    }

    @Test
    void deploymentsServeOnlyTheModelThatTheyStandFor() {
        Sim azure = new Sim(
                "providers.z.pool[0].api-key=key-a",
                "providers.z.pool[0].base-url=http://east.test",
                "providers.z.pool[0].model=chat-east",
                "providers.z.pool[1].api-key=key-b",
                "providers.z.pool[1].base-url=http://west.test",
                "providers.z.pool[1].model=chat-west");
        List<SimCall> chat =
                azure.batch(50, call -> call.url = "http://east.test/openai/deployments/chat-east/chat/completions");
        List<SimCall> other =
                azure.batch(50, call -> call.url = "http://east.test/openai/deployments/vectors/embeddings");
        azure.finish();
        assertThat(chat)
                .extracting(SimCall::reroute)
                .filteredOn(Objects::nonNull)
                .isNotEmpty()
                .allMatch(reroute -> reroute.uri()
                        .toString()
                        .equals("http://west.test/openai/deployments/chat-west/chat/completions"));
        assertThat(other).extracting(SimCall::reroute).containsOnlyNulls();
    }

    @Test
    void requestsThatAreForbiddenForWhatTheyHoldStopNoOthers() {
        Function<SimCall, SimCall.Answer> usual = sim.provider;
        sim.always(Fault.of(403, "{}"));
        assertThat(Stream.generate(sim::one).limit(9)).allMatch(call -> call.status == 403 && call.sentAt.size() == 3);
        sim.provider = usual;
        SimCall next = sim.one();
        assertThat(next.sentAt).containsExactly(next.startedAt);
    }

    @Test
    void theOneGoodKeyIsFoundAndTheOthersAreShown() {
        sim.provider = call -> key(call).equals("key-c")
                ? SimCall.Answer.ok(0.5)
                : SimCall.Answer.of(Fault.of(403, "{\"error\":{\"message\":\"Key limit exceeded\"}}"));
        assertThat(Stream.generate(sim::one).limit(9))
                .allMatch(SimCall::succeeded)
                .last()
                .matches(call -> call.sentAt.size() == 1);
        assertThat(sim.limiter.scopes())
                .filteredOn(scope -> scope.failure() != null)
                .hasSize(2);
    }

    @Test
    void aPoolThatNoKeyMatchesIsNamedUntilOneDoes() {
        sim.batch(3, call -> call.key("rotated"));
        assertThat(sim.limiter.engine.unusedPools()).containsExactly("p");
        sim.one();
        assertThat(sim.limiter.engine.unusedPools()).isEmpty();
    }

    @Test
    void aQuotaThatIsBackTooLateCostsABackgroundCallOnlyThatMember() {
        largest = call -> SimCall.Answer.of(Fault.of(429, "{\"error\":{\"message\":\"Monthly limit reached\"}}")
                .withHeader("retry-after", "900000"));
        sim.batch(200, call -> call.with(CallOptions.of(Priority.BACKGROUND)));
        assertThat(sim.finish().lost()).isZero();
    }
}
