package dev.ratelimit.internal.retry;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Fault;
import java.io.IOException;
import java.net.ConnectException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** Draws routes, effects and failures, and finds no second run of anything with effects by retry, pool, fallback or probe. */
class SendingAgainTest {

    private record Ask(String path, String json, boolean effects) {}

    private record Ending(SimCall.Answer answer, boolean mayHaveRun) {}

    private static final List<Ask> ASKS = List.of(
            new Ask("/v1/chat/completions", "{'model':'m','messages':[]}", false),
            new Ask("/v1/embeddings", "{'model':'m','input':'a'}", false),
            new Ask("/v1/responses", "{'model':'m','input':'a','store':false,'background':true}", true),
            new Ask("/v1/responses", "{'model':'m','input':'a','store':false,'tools':[{'type':'mcp'}]}", true),
            new Ask("/v1/chat/completions", "{'model':'m','messages':[],'background':true}", true),
            new Ask("/v1/batches", "{'input_file_id':'f'}", true),
            new Ask("/shop/messages", "{'to':'ann'}", true));

    private static final List<Ending> ENDINGS = List.of(
            new Ending(SimCall.Answer.ok(0.5), true),
            new Ending(SimCall.Answer.of(Fault.serverError()), true),
            new Ending(SimCall.Answer.of(Fault.of(502, "")), true),
            new Ending(SimCall.Answer.of(Fault.of(504, "")), true),
            new Ending(SimCall.Answer.of(Fault.of(408, "")), true),
            new Ending(SimCall.Answer.failing(new IOException("Connection reset")), true),
            new Ending(SimCall.Answer.failing(new SocketTimeoutException("Read timed out")), true),
            // The client was following a redirect.
            new Ending(SimCall.Answer.failing(new ConnectException("Connection refused: elsewhere.test:80")), true),
            new Ending(SimCall.Answer.failing(new IOException("stream was reset: REFUSED_STREAM")), false),
            new Ending(SimCall.Answer.of(Fault.rateLimited(Duration.ofSeconds(2))), false),
            new Ending(SimCall.Answer.of(Fault.of(429, "")), false),
            new Ending(SimCall.Answer.of(Fault.noCredit()), false),
            new Ending(SimCall.Answer.of(Fault.of(401, "{}")), false),
            new Ending(SimCall.Answer.of(Fault.of(403, "{}")), false));

    private static final String POOL = "providers.p.pool[0].api-key=key-a providers.p.pool[1].api-key=key-b ";
    private static final String FALLBACK = "providers.west.base-url=http://west.test fallbacks[0].provider=p "
            + "fallbacks[0].when=overload,open-breaker,quota fallbacks[0].alternatives[0].provider=west "
            + "fallbacks[0].alternatives[0].api-key=west-key fallbacks[0].alternatives[0].cross-provider=true  ";

    @Test
    void nothingWithEffectsRunsTwice() {
        int repeated = 0;
        for (int seed = 0; seed < 200; seed++) {
            Random random = new Random(seed);
            Sim sim = new Sim(
                    seed,
                    (List.of("", POOL, FALLBACK, POOL + FALLBACK).get(seed % 4) + "providers.p.type=auto").split(" +"));
            Map<SimCall, Integer> runs = new HashMap<>();
            sim.provider = call -> {
                Ending ending = ENDINGS.get(random.nextInt(ENDINGS.size()));
                runs.merge(call, ending.mayHaveRun ? 1 : 0, Integer::sum);
                return ending.answer;
            };
            Map<SimCall, Ask> asked = new HashMap<>();
            for (int i = 0; i < 20; i++) {
                Ask ask = ASKS.get(random.nextInt(ASKS.size()));
                SimCall call = sim.call();
                call.url = Sim.BASE + ask.path;
                call.body = ask.json.replace('\'', '"');
                asked.put(call.start(), ask);
                sim.time.advance(random.nextDouble());
            }
            sim.finish();
            for (SimCall call : sim.calls) {
                if (asked.get(call).effects) {
                    assertThat(runs.getOrDefault(call, 0))
                            .as("seed %d, %s", seed, asked.get(call))
                            .isLessThanOrEqualTo(1);
                    repeated += call.sentAt.size() > 1 ? 1 : 0;
                }
            }
        }
        assertThat(repeated).as("what provably did not run is sent again").isGreaterThan(200);
    }
}
