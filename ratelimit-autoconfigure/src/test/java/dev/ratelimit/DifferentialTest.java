package dev.ratelimit;

import static dev.ratelimit.support.ScriptedServer.HANG_UP;
import static dev.ratelimit.support.ScriptedServer.REDIRECT;
import static dev.ratelimit.support.ScriptedServer.RESET;
import static dev.ratelimit.support.ScriptedServer.events;
import static dev.ratelimit.support.ScriptedServer.status;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import dev.ratelimit.internal.admission.Admission;
import dev.ratelimit.internal.admission.Controls;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.support.Apps;
import dev.ratelimit.support.Client;
import dev.ratelimit.support.PlainClient;
import dev.ratelimit.support.ScriptedServer;
import dev.ratelimit.support.ScriptedServer.Seen;
import dev.ratelimit.support.ScriptedServer.Step;
import dev.ratelimit.testkit.Fault;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Function;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;

/**
 * Never worse than without. The same scripts run through every client with the starter on and off. With it on, nothing
 * fails that succeeded, the same bytes go out and come back, and nothing with effects is carried out more often. In observe mode,
 * all is as without it.
 */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@Timeout(value = 180, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class DifferentialTest {

    /** What can befall one request, and whether the provider may have carried it out. */
    @SuppressWarnings("ImmutableEnumChecker") // A step holds no state.
    enum Mishap {
        RESET_AFTER_READING(RESET, true),
        CLOSE_AFTER_READING(HANG_UP, true),
        MOVED(REDIRECT, false),
        EXPIRED_TOKEN(status(Fault.of(401, "{}")), false),
        RATE_LIMITED(status(Fault.rateLimited(Duration.ofMillis(5))), false),
        LOCK_TIMEOUT(status(Fault.of(409, "{\"error\":{\"code\":\"CONCURRENT_MODIFICATION\"}}")), false),
        SERVER_ERROR(status(Fault.serverError()), true),
        BAD_GATEWAY(status(Fault.of(502, "")), true),
        GATEWAY_TIMEOUT(status(Fault.of(504, "")), true);

        final Step step;
        final boolean mayHaveRun;

        Mishap(Step step, boolean mayHaveRun) {
            this.step = step;
            this.mayHaveRun = mayHaveRun;
        }
    }

    /** One way to make a call, given its script's name. */
    private record Caller(String name, Action action) {}

    private interface Action {
        String call(String script) throws IOException;
    }

    private record Run(String answer, Throwable failure, List<Seen> requests, String script) {

        boolean succeeded() {
            return failure == null && !answer.isEmpty() && !answer.matches("(?s)[345]\\d\\d .*");
        }

        /** All that the caller and the provider can tell. */
        List<?> seen() {
            return List.of(requests.size(), bodies(), failure == null ? answer : failure.getClass());
        }

        Set<String> bodies() {
            return requests.stream()
                    .map(seen -> seen.body().replace(script, ""))
                    .collect(Collectors.toSet());
        }
    }

    private final ScriptedServer server = new ScriptedServer();
    private final ConfigurableApplicationContext on = Apps.start(server.url(), List.of());
    private final ConfigurableApplicationContext off = Apps.bare(server.url());
    private final ConfigurableApplicationContext observing =
            Apps.start(server.url(), List.of(), "ratelimit.mode=observe");
    private final Map<ApplicationContext, List<Client>> models = Stream.of(on, off, observing)
            .collect(Collectors.toMap(context -> context, context -> Client.all(context, server.url())));
    private final Map<ApplicationContext, List<PlainClient>> plain =
            Stream.of(on, off, observing).collect(Collectors.toMap(context -> context, PlainClient::all));

    @AfterAll
    void stop() throws IOException {
        on.close();
        off.close();
        observing.close();
        server.close();
    }

    /** Each mishap alone, and seeded pairs and triples of them. */
    static Stream<List<Mishap>> scripts() {
        Random random = new Random(Long.getLong("differential.seed", 12));
        return Stream.concat(
                Stream.of(Mishap.values()).map(List::of),
                Stream.generate(() -> random.ints(2 + random.nextInt(2), 0, Mishap.values().length)
                                .mapToObj(i -> Mishap.values()[i])
                                .toList())
                        .limit(Integer.getInteger("differential.scripts", 2)));
    }

    @ParameterizedTest
    @MethodSource("scripts")
    void modelCalls(List<Mishap> script) {
        compare(script, context -> Stream.of("", Client.EFFECTS).flatMap(prefix -> modelCallers(context, prefix)));
    }

    @ParameterizedTest
    @MethodSource("scripts")
    void otherRoutesAndHosts(List<Mishap> script) {
        String elsewhere = server.url().replace("127.0.0.1", "localhost");
        compare(
                script,
                context -> Stream.of(
                                plainCallers(context, "GET", server.url() + "/v1/files", null),
                                plainCallers(context, "POST", server.url() + "/v1/orders", "{}"),
                                plainCallers(context, "POST", server.url() + "/v1/embeddings", "{}"),
                                plainCallers(context, "POST", elsewhere + "/v1/orders", "{}"))
                        .flatMap(Function.identity()));
    }

    @ParameterizedTest
    @ValueSource(strings = {"", Client.EFFECTS})
    void connectionsThatTheServerHasClosed(String prefix) throws Exception {
        Function<ApplicationContext, Stream<Caller>> callers = context -> Stream.concat(
                modelCallers(context, prefix), plainCallers(context, "POST", server.url() + "/v1/orders", "{}"));
        play(List.of(), callers);
        // The connections sit idle, and then the clients get the time to notice that a real network would give them.
        Thread.sleep(2100);
        server.closeConnections();
        Thread.sleep(300);
        play(List.of(), callers).forEach((name, runs) -> {
            assertThat(runs.get(0).failure).as(name).isNull();
            assertThat(runs.get(0).requests).as(name).hasSize(1);
        });
    }

    @Test
    void slowStreamsAndKeepAlives() {
        Step slow = events(
                30,
                request -> Stream.concat(
                        Stream.of(request.path().startsWith("/api/") ? " " : ": keep-alive\n\n"),
                        Stream.of(request.answer().body().split("(?<=\n)", -1)).filter(line -> !line.isEmpty())));
        same(List.of(slow), this::textStreams);
    }

    @Test
    void streamsThatAreCutInMidLine() {
        Step ragged = events(
                5,
                request -> Pattern.compile("(?s).{1,37}")
                        .matcher(request.answer().body())
                        .results()
                        .map(MatchResult::group));
        same(List.of(ragged), this::textStreams);
    }

    @Test
    void endlessStreamsThatTheCallerCancels() {
        Step endless =
                events(1, request -> IntStream.iterate(0, i -> i + 1).mapToObj(i -> "data: {\"n\":" + i + "}\n\n"));
        same(
                List.of(endless),
                context -> plain.get(context).stream()
                        // Spring's factory for Apache never returns a connection whose body has no end.
                        .filter(client -> !client.name().equals("RestClient on Apache"))
                        .map(client -> new Caller(
                                client.name(),
                                script -> client.send()
                                        .to("POST", server.url() + "/v1/responses?" + script, "{}", 2000))));
    }

    @Test
    void largeBodies() {
        String large = "{\"model\":\"m\",\"input\":\"" + "née ".repeat(1_500_000) + "\"}";
        same(
                List.of(status(Fault.of(200, large))),
                context -> plainCallers(context, "POST", server.url() + "/v1/responses", large));
    }

    /** Bedrock's streams are binary, and have neither lines nor keep-alives. */
    private Stream<Caller> textStreams(ApplicationContext context) {
        return models.get(context).stream()
                .filter(client -> !client.name().equals("Bedrock"))
                .map(client -> new Caller(client.name(), client.stream()::apply));
    }

    private Stream<Caller> modelCallers(ApplicationContext context, String prefix) {
        return models.get(context).stream()
                .flatMap(client -> Stream.of(
                        new Caller(
                                prefix + client.name(), script -> client.call().apply(prefix + script)),
                        new Caller(
                                prefix + client.name() + " stream",
                                script -> client.stream().apply(prefix + script))));
    }

    private Stream<Caller> plainCallers(ApplicationContext context, String method, String url, String json) {
        return plain.get(context).stream()
                .map(client -> new Caller(
                        client.name() + " " + method + " " + url,
                        script -> client.send().to(method, url + "?" + script, json, Integer.MAX_VALUE)));
    }

    private void same(List<Step> steps, Function<ApplicationContext, Stream<Caller>> callers) {
        play(steps, callers).forEach((name, runs) -> {
            assertThat(runs).as(name).allMatch(Run::succeeded);
            sameBytes(name, runs.get(0), runs.get(1));
            sameBytes(name, runs.get(2), runs.get(1));
            assertThat(runs.get(0).requests).as(name).hasSize(1);
        });
    }

    private static void sameBytes(String name, Run with, Run without) {
        assertThat(with.answer.equals(without.answer))
                .as("%s gets %.300s, not %.300s", name, with.answer, without.answer)
                .isTrue();
        assertThat(with.bodies().equals(without.bodies()))
                .as("%s sends the same body", name)
                .isTrue();
    }

    private void compare(List<Mishap> script, Function<ApplicationContext, Stream<Caller>> callers) {
        SoftAssertions softly = new SoftAssertions();
        play(script.stream().map(mishap -> mishap.step).toList(), callers).forEach((name, runs) -> {
            Run with = runs.get(0);
            Run without = runs.get(1);
            // Whether a client repeats a broken request by itself depends on which connection it drew.
            if (breaks(script) == 0) {
                softly.assertThat(runs.get(2).seen())
                        .as("%s in observe mode", name)
                        .isEqualTo(without.seen());
            }
            boolean effects = with.requests.get(0).body().contains("\"background\":true");
            // The one exception: a call with effects that may have run is not sent again, though its client would.
            boolean excused = effects && script.get(Math.min(script.size(), with.requests.size()) - 1).mayHaveRun;
            if (without.succeeded() && with.succeeded()) {
                sameBytes(name, with, without);
            } else if (without.succeeded()
                    && !(name.startsWith("OkHttp") && breaks(script) > 1)
                    && !(breaks(script) > 0 && hadEveryTry(with))) {
                softly.assertThat(excused).as("%s fails with %s", name, with).isTrue();
            }
            // Whether OkHttp repeats a broken request by itself depends on which connection it drew.
            if (effects || name.contains("/orders")) {
                softly.assertThat(runs(script, with))
                        .as("runs of %s", name)
                        .isLessThanOrEqualTo(
                                effects
                                        ? 1
                                        : Math.max(
                                                1,
                                                name.contains("OkHttp") ? script.size() + 1 : runs(script, without)));
            }
            if (name.contains("localhost") && !name.contains("OkHttp")) {
                softly.assertThat(with.requests).as(name).hasSameSizeAs(without.requests);
            }
        });
        softly.assertAll();
    }

    /** How often the provider may have carried the request out. */
    private static long runs(List<Mishap> script, Run run) {
        return IntStream.range(0, run.requests.size())
                .filter(i -> i >= script.size() || script.get(i).mayHaveRun)
                .count();
    }

    /** Whether an SDK made all three of its own tries. Only OkHttp's repeat on a reused connection could have added one. */
    private static boolean hadEveryTry(Run run) {
        return run.requests.stream()
                        .map(seen -> seen.headers().get("X-Stainless-Retry-Count"))
                        .distinct()
                        .count()
                == 3;
    }

    /** For each caller, its runs with the starter, without it, and in observe mode. */
    private Map<String, List<Run>> play(List<Step> steps, Function<ApplicationContext, Stream<Caller>> callers) {
        Controls controls = on.getBean(Admission.class).controls();
        Map<String, List<CompletableFuture<Run>>> running = new LinkedHashMap<>();
        for (ApplicationContext context : List.of(on, off, observing)) {
            callers.apply(context)
                    .forEach(caller -> running.computeIfAbsent(caller.name, name -> new ArrayList<>())
                            .add(CompletableFuture.supplyAsync(
                                    () -> caller.name.startsWith("OkHttp") && !steps.isEmpty()
                                            ? runWarm(steps, caller)
                                            : run(steps, caller),
                                    BlockingCall.HELPERS)));
        }
        Map<String, List<Run>> runs = new LinkedHashMap<>();
        // So many faults at once are an outage, which the starter would rightly sit out.
        await().pollInterval(Duration.ofMillis(50))
                .until(() -> controls.reset(scope -> true) >= 0
                        && running.values().stream().flatMap(List::stream).allMatch(CompletableFuture::isDone));
        running.forEach((name, both) ->
                runs.put(name, both.stream().map(CompletableFuture::join).toList()));
        return runs;
    }

    private Run run(List<Step> steps, Caller caller) {
        String script = server.script(steps);
        AtomicReference<String> answer = new AtomicReference<>();
        Throwable failure = catchThrowable(() -> answer.set(String.valueOf(caller.action.call(script))));
        return new Run(answer.get(), failure, server.seen(script), script);
    }

    /** OkHttp repeats a broken request only if its connection was a used one, so both sides must draw such a one. */
    private synchronized Run runWarm(List<Step> steps, Caller caller) {
        run(List.of(), caller);
        return run(steps, caller);
    }

    private static long breaks(List<Mishap> script) {
        return script.stream()
                .filter(mishap -> mishap.name().endsWith("AFTER_READING"))
                .count();
    }
}
