package dev.ratelimit.internal.call;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.CallOutcome.FallbackCause;
import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import io.github.resilience4j.bulkhead.BulkheadConfig;
import java.io.IOException;
import java.net.ConnectException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class FallbackTest {

    private static Sim sim(String when, String... more) {
        return new Sim(Stream.concat(
                        Stream.of(
                                "providers.p.type=azure-openai",
                                "providers.west.base-url=http://west.test/gw",
                                "providers.west.type=azure-openai",
                                "fallbacks[0].provider=p",
                                "fallbacks[0].when=" + when,
                                "fallbacks[0].alternatives[0].provider=west",
                                "fallbacks[0].alternatives[0].api-key=west-key",
                                "fallbacks[0].alternatives[0].model=m-west"),
                        Stream.of(more))
                .toArray(String[]::new));
    }

    private static Sim failingAtHome(Sim sim, Fault fault) {
        sim.provider = call -> call.reroute() == null ? SimCall.Answer.of(fault) : SimCall.Answer.ok(0.1);
        return sim;
    }

    @Test
    void theAlternativeGetsItsOwnUrlKeyAndModelAndNothingOfTheOriginals() {
        Sim sim = failingAtHome(sim("overload"), Fault.overloaded());
        SimCall call = sim.call()
                .set(each -> {
                    each.url = Sim.BASE + "/openai/deployments/m/chat/completions?api-version=1&key=secret";
                    each.headers.putAll(Map.of(
                            "OpenAI-Organization",
                            "org",
                            "Cookie",
                            "c",
                            "X-Custom-Auth",
                            "x",
                            "Accept",
                            "application/json"));
                })
                .start();
        sim.finish();
        assertThat(call.reroute().uri())
                .hasToString("http://west.test/gw/openai/deployments/m-west/chat/completions?api-version=1");
        assertThat(call.reroute().headers())
                .isEqualTo(Map.of("api-key", List.of("west-key"), "Accept", List.of("application/json")));
        assertThat(new String(call.reroute().body(), UTF_8)).startsWith("{\"model\":\"m-west\",");
        assertThat(call.outcome)
                .extracting(
                        outcome -> outcome.scope().provider(),
                        CallOutcome::endpoint,
                        CallOutcome::fallback,
                        CallOutcome::attempts)
                .containsExactly("west", "http://west.test/gw", FallbackCause.OVERLOAD, 2);
        assertThat(sim.limiter
                        .meters
                        .get("ratelimit.outcomes")
                        .tags("provider", "west", "fallback", "overload")
                        .counter()
                        .count())
                .isOne();
    }

    @Test
    void aRuleAppliesOnlyOnWhatItNames() {
        assertThat(failingAtHome(sim("quota"), Fault.overloaded()).one().reroutes)
                .containsOnlyNulls();
        assertThat(failingAtHome(sim("overload,quota"), Fault.rateLimited(Duration.ofSeconds(9)))
                        .one()
                        .reroutes)
                .containsOnlyNulls();
        assertThat(failingAtHome(sim("wait"), Fault.noCredit()).one().reroutes).containsOnlyNulls();
        assertThat(failingAtHome(sim("overload", "fallbacks[0].model=other"), Fault.overloaded())
                        .one()
                        .reroutes)
                .containsOnlyNulls();
        assertThat(failingAtHome(sim("wait"), Fault.rateLimited(Duration.ofHours(9)))
                        .one()
                        .outcome
                        .fallback())
                .isEqualTo(FallbackCause.WAIT);
    }

    @Test
    void aSpentQuotaSendsLaterCallsStraightToTheAlternative() {
        Sim sim = failingAtHome(sim("quota"), Fault.noCredit());
        // Two refusals and a test.
        for (int i = 0; i < 3; i++) {
            assertThat(sim.one().outcome)
                    .extracting(CallOutcome::fallback, CallOutcome::attempts)
                    .containsExactly(FallbackCause.QUOTA, 2);
        }
        assertThat(sim.one().outcome)
                .extracting(CallOutcome::fallback, CallOutcome::attempts)
                .containsExactly(FallbackCause.QUOTA, 1);
    }

    @Test
    void anOpenBreakerMovesCallsThatAlreadyWait() {
        Sim sim = failingAtHome(sim("open-breaker"), Fault.serverError());
        sim.batch(200, call -> {});
        assertThat(sim.finish().lost()).isZero();
        assertThat(sim.calls).allMatch(call -> call.outcome.fallback() == FallbackCause.OPEN_BREAKER);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "\"previous_response_id\":\"r\"",
                "\"input\":[{\"file_id\":\"f\"}]",
                "\"cachedContent\":\"c\"",
                "\"messages\":[{\"content\":[{\"type\":\"thinking\",\"signature\":\"s\"}]}]",
                "\"tools\":[{\"name\":\"t\"}]",
                "\"messages\":[{\"content\":[{\"image_url\":{\"url\":\"u\"}}]}]"
            })
    void stateAtTheProviderAndUndeclaredCapabilitiesKeepACallAtHome(String field) {
        for (String capabilities : List.of("", "tools,attachments")) {
            Sim sim = failingAtHome(
                    sim("overload", "fallbacks[0].alternatives[0].capabilities=" + capabilities), Fault.overloaded());
            SimCall call = sim.call()
                    .set(each -> each.body = "{\"model\":\"m\"," + field + "}")
                    .start();
            sim.finish();
            assertThat(call.succeeded())
                    .isEqualTo(!capabilities.isEmpty() && (field.contains("tools") || field.contains("image_url")));
        }
    }

    @Test
    void aCallCanOptOutAndOneWithAnUnseenCredentialStays() {
        Sim sim = failingAtHome(sim("overload"), Fault.overloaded());
        sim.call().with(CallOptions.defaults().noFallback()).start();
        sim.call().set(call -> call.headers.clear()).start();
        assertThat(sim.finish().calls)
                .allSatisfy(call -> assertThat(call.reroutes).hasSize(5).containsOnlyNulls());
    }

    @Test
    void nothingGoesElsewhereAfterOutputOrAnUnknownOutcome() {
        Fault afterOutput = Fault.of(
                        200,
                        "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n"
                                + Fault.overloadedStream().body())
                .withHeader("Content-Type", "text/event-stream");
        assertThat(failingAtHome(sim("overload,wait"), afterOutput).one().outcome)
                .extracting(CallOutcome::result, CallOutcome::attempts)
                .containsExactly(CallOutcome.Result.INTERRUPTED_AFTER_OUTPUT, 1);
        assertThat(failingAtHome(sim("overload,wait", "providers.p.repeatable-paths=/completions"), Fault.of(504, ""))
                        .one()
                        .reroutes)
                .hasSize(5)
                .containsOnlyNulls();
    }

    @Test
    void attemptsAndTheDeadlineCountAcrossAllAlternatives() {
        assertThat(sim("overload").always(Fault.overloaded()).one().sentAt).hasSize(5);
        Sim sim = sim("wait").always(Fault.rateLimited(Duration.ofSeconds(20)));
        SimCall call = sim.call().with(CallOptions.of(Priority.INTERACTIVE)).start();
        sim.finish();
        assertThat(call.reason()).isEqualTo(Refusal.Reason.DEADLINE);
        assertThat(call.endedAt).isLessThan(30);
    }

    @Test
    void anAlternativeWithABadKeyDoesNotCostTheCall() {
        Sim sim = sim("wait");
        sim.provider = call -> call.reroute() != null ? SimCall.Answer.of(Fault.of(401, "")) : SimCall.Answer.ok(0);
        assertThat(sim.script(Fault.rateLimited(Duration.ofSeconds(9))).one().succeeded())
                .isTrue();
    }

    @Test
    void twoEqualDeploymentsHalveABatch() {
        Quota quota = Quota.perMinute(900, 0).withFilled(0.02);
        Sim alone = new Sim().enforce(Dialect.OPENAI, quota);
        Sim both = sim("wait").enforce(Dialect.OPENAI, quota);
        Stream.of(alone, both).forEach(sim -> sim.batch(1500, call -> {}));
        assertThat(both.finish().lost()).isZero();
        assertThat(both.calls).allMatch(call -> call.accepted == 1);
        assertThat(both.end() / alone.finish().end()).isLessThan(0.55);
    }

    @Test
    void aCycleOrAnUnconsentedCrossingStopsStartUp() {
        assertThatThrownBy(() -> sim(
                        "wait",
                        "fallbacks[1].provider=west",
                        "fallbacks[1].when=quota",
                        "fallbacks[1].alternatives[0].provider=p",
                        "fallbacks[1].alternatives[0].api-key=k"))
                .hasMessageContaining("ratelimit.fallbacks[0]")
                .hasMessageContaining("cycle");
        assertThatThrownBy(() -> sim("wait", "providers.west.type=groq"))
                .hasMessageContaining("ratelimit.fallbacks[0].alternatives[0].cross-provider");
        assertThat(failingAtHome(
                                sim(
                                        "quota",
                                        "providers.west.type=groq",
                                        "fallbacks[0].alternatives[0].cross-provider=true"),
                                Fault.noCredit())
                        .one()
                        .succeeded())
                .isTrue();
    }

    @Test
    void aCallThatARegistrysEntryTurnsDownStillHasItsAlternative() {
        Sim sim = sim("wait");
        sim.limiter.bulkheads.bulkhead(
                "ratelimit:p/team/m",
                BulkheadConfig.custom().maxConcurrentCalls(0).build());
        SimCall call = sim.call().with(CallOptions.defaults().account("team")).start();
        sim.finish();
        assertThat(call.outcome.fallback()).isEqualTo(FallbackCause.WAIT);
    }

    @ParameterizedTest
    @CsvSource({"overload, 500", "overload, 502", "open-breaker, 503", "open-breaker, unreachable", "overload, reset"})
    void everyUserInAQuietOutageGetsTheAlternativesAnswerAtOnce(String when, String trouble) {
        Sim sim = sim(when);
        sim.provider = call -> call.reroute() != null
                ? SimCall.Answer.ok(0.1)
                : switch (trouble) {
                    case "unreachable" -> SimCall.Answer.failing(new ConnectException("provider.test:80"));
                    case "reset" -> SimCall.Answer.failing(new IOException("Connection reset"));
                    default -> SimCall.Answer.of(Fault.of(Integer.parseInt(trouble), "{}"));
                };
        for (int i = 0; i < 8; i++) {
            SimCall call = sim.one();
            assertThat(call.succeeded()).isTrue();
            assertThat(call.endedAt - call.startedAt).isLessThan(0.5);
            sim.time.advance(10);
        }
        assertThat(sim.calls.getLast().sentAt).hasSize(1);

        sim.provider = call -> SimCall.Answer.ok(0.1);
        assertThat(Stream.generate(sim::one).limit(25))
                .last()
                .extracting(SimCall::reroute)
                .isNull();
    }

    @Test
    void badRequestsSendNobodyToTheAlternative() {
        Sim sim = failingAtHome(sim("overload,open-breaker,wait"), Fault.of(400, "{}"));
        assertThat(Stream.generate(sim::one).limit(9)).allMatch(call -> call.reroute() == null);
    }

    @Test
    void anAlternativeThatRejectsEverythingIsShown() {
        Sim sim = sim("overload");
        sim.provider = call -> SimCall.Answer.of(call.reroute() == null ? Fault.overloaded() : Fault.of(400, "{}"));
        assertThat(Stream.generate(sim::one).limit(3)).noneMatch(SimCall::succeeded);
        assertThat(sim.limiter.scopes())
                .anyMatch(scope ->
                        scope.provider().equals("west") && scope.failure().status() == 400);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
        Authorization | gemini       | /v1beta/openai | /v1beta/openai/chat/completions | Authorization |
        Authorization | azure-openai | /openai/v1     | /openai/v1/chat/completions     | api-key       |
        api-key       | auto         | /gw            | /gw/v1/chat/completions         | api-key       |
        api-key       | auto         | /gw            | /gw/v1/chat/completions         | Authorization | Authorization
        """)
    void theKeyGoesInTheHeaderThatItsDestinationExpects(
            String callers, String type, String base, String path, String header, String configured) {
        Sim sim = failingAtHome(
                sim(
                        "overload",
                        "providers.p.type=auto",
                        "providers.west.type=" + type,
                        "providers.west.base-url=http://west.test" + base,
                        "fallbacks[0].alternatives[0].cross-provider=true",
                        "fallbacks[0].alternatives[0].headers.X-Gateway=secret",
                        configured == null ? "mode=enforce" : "providers.west.credential-header=" + configured),
                Fault.overloaded());
        SimCall call = sim.call();
        call.headers.clear();
        call.headers.put(callers, "key-a");
        call.start();
        sim.finish();

        assertThat(call.reroute().uri()).hasPath(path);
        assertThat(call.reroute().headers()).containsOnlyKeys(header, "X-Gateway");
        assertThat(call.reroute().headers().get(header).getFirst()).endsWith("west-key");
    }

    @Test
    void oneBrokenConnectionDoesNotDivertRareCallsForLong() {
        Sim sim = sim("overload");
        sim.one();
        Function<SimCall, SimCall.Answer> usual = sim.provider;
        sim.provider = call -> call.reroute() == null
                ? SimCall.Answer.failing(new IOException("Connection reset"))
                : usual.apply(call);
        assertThat(sim.one().reroute()).isNotNull();
        sim.provider = usual;
        sim.time.advance(600);

        assertThat(sim.one().reroute()).isNull();
    }

    @Test
    void aPoolFallsBackOnlyOnceAllItsMembersAreSpent() {
        Sim sim = sim(
                "quota",
                "providers.p.pool[0].api-key=key-a",
                "providers.p.pool[1].api-key=key-b",
                "providers.p.per-model.requests=60");
        sim.provider = call -> call.reroute() == null ? SimCall.Answer.of(Fault.noCredit()) : SimCall.Answer.ok(0.1);
        sim.batch(60, call -> {});

        assertThat(sim.finish().calls)
                .allMatch(call ->
                        call.succeeded() && call.reroute().uri().getHost().equals("provider.test"));
    }
}
