package dev.ratelimit.internal.provider;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.budget.Reading;
import dev.ratelimit.internal.budget.Usage;
import java.nio.ByteBuffer;
import java.time.Clock;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class BodyWatchTest {

    private static final String SSE = "content-type: text/event-stream";
    private static final String JSON = "content-type: application/json";
    private static final String ROLE =
            "data: {'choices':[{'delta':{'role':'assistant','content':''}}],'usage':null}\r\n\r\n";
    private static final String TEXT =
            "data: {'choices':[{'delta':{'content':'né \\'error\\' \\'usage\\':{}'}}],'usage':null}\n\n";
    private static final String OVERLOAD =
            "event: error\ndata: {'type':'error','error':{'type':'overloaded_error'}}\n\n";

    static Stream<Arguments> bodies() {
        return Stream.of(
                Arguments.of(
                        SSE,
                        ROLE + TEXT
                                + "data: {'choices':[],'usage':{'prompt_tokens':30,'completion_tokens':4,'prompt_tokens_details':{'cached_tokens':10}}}\n\ndata: [DONE]\n\n",
                        "SUCCESS output 20+10+4"),
                Arguments.of(SSE, ROLE + OVERLOAD, "CAPACITY"),
                Arguments.of(SSE, ROLE + TEXT + OVERLOAD, "CAPACITY output"),
                Arguments.of(
                        SSE,
                        "data: {'type':'message_start','message':{'usage':{'input_tokens':5,'cache_creation_input_tokens':6,'cache_read_input_tokens':70,'output_tokens':1}}}\n\ndata: {'type':'content_block_delta','delta':{'text':'a'}}\n\ndata: {'type':'message_delta','usage':{'output_tokens':9}}\n\n",
                        "SUCCESS output 11+70+9"),
                Arguments.of(
                        SSE,
                        "data: {'type':'content_block_start','content_block':{'type':'text','text':''}}\n\n" + OVERLOAD,
                        "CAPACITY"),
                Arguments.of(
                        SSE,
                        "data: {'type':'content_block_start','content_block':{'type':'tool_use'}}\n\n" + OVERLOAD,
                        "CAPACITY output"),
                Arguments.of(
                        SSE,
                        "data: {'type':'response.created','response':{'error':null}}\n\ndata: {'type':'response.failed','response':{'error':{'code':'credit_balance_exhausted'}}}",
                        "BILLING"),
                Arguments.of(SSE, "data: {'type':'error','code':'rate_limit_exceeded','message':'wait'}\n\n", "RATE"),
                Arguments.of(
                        SSE,
                        TEXT
                                + "data: {'type':'response.output_item.done','item':{'type':'mcp_call','error':'tool failed'}}\n\n",
                        "SUCCESS output"),
                Arguments.of(
                        SSE,
                        TEXT + "data: {'x_groq':{'usage':{'prompt_tokens':8,'completion_tokens':3}}}\n\n",
                        "SUCCESS output 8+0+3"),
                Arguments.of(
                        "content-type: application/x-ndjson",
                        "{'message':{'content':'a'}}\n{'done':true,'prompt_eval_count':12,'eval_count':3}\n",
                        "SUCCESS output 12+0+3"),
                Arguments.of("content-type: application/x-ndjson", "{'error':'server busy'}\n", "CAPACITY"),
                Arguments.of(
                        JSON,
                        "{'candidates':[],'usageMetadata': {'promptTokenCount':7,'candidatesTokenCount':2,'thoughtsTokenCount':5}}",
                        "SUCCESS 7+0+7"),
                Arguments.of(
                        JSON,
                        "{'eval_count':3,'prompt_eval_duration':500000000,'eval_duration':2000000000}",
                        "SUCCESS 0+0+3 in 2.5 s"),
                Arguments.of(
                        JSON,
                        "{'usage':{'prompt_tokens':8},'timings':{'prompt_ms':250.5,'predicted_ms':1000}}",
                        "SUCCESS 8+0+0 in 1.25 s"),
                Arguments.of(JSON, "{'usage':{'inputTokens':7,'outputTokens':2}}", "SUCCESS 7+0+2"),
                Arguments.of(JSON, "{'usage':{'billed_units':{'input_tokens':7,'output_tokens':2}}}", "SUCCESS 7+0+2"),
                Arguments.of(JSON, "{'content':[{'input':{'error':{'code':429}}}],'error':null}", "SUCCESS"),
                Arguments.of(JSON, "\n   \n{'error':{'code':429}}", "RATE"),
                Arguments.of(JSON, "[{'error':{'code':503}}]", "CAPACITY"),
                Arguments.of(JSON, "[{'candidates':[]}", "SUCCESS output"));
    }

    private static String describe(BodyWatch watch) {
        watch.end();
        Usage usage = watch.usage();
        return watch.verdict().diagnosis().kind()
                + (watch.sawOutput() ? " output" : "")
                + (usage == null ? "" : " " + usage.input() + "+" + usage.cached() + "+" + usage.output())
                + (usage == null || usage.seconds() == 0 ? "" : " in " + usage.seconds() + " s");
    }

    @ParameterizedTest
    @MethodSource("bodies")
    void givesTheSameResultWhereverTheBodyIsSplit(String headers, String body, String expected) {
        byte[] bytes = Responses.json(body);
        for (int at = 0; at <= bytes.length; at++) {
            BodyWatch watch = Responses.watch(ProviderTypes.AUTO, Responses.head(200, headers));
            watch.feed(bytes, 0, at);
            watch.feed(bytes, at, bytes.length - at);
            assertThat(describe(watch)).as("split at %d", at).isEqualTo(expected);
        }
        BodyWatch byteByByte = Responses.watch(ProviderTypes.AUTO, Responses.head(200, headers));
        IntStream.range(0, bytes.length).forEach(at -> byteByByte.feed(bytes, at, 1));
        assertThat(describe(byteByByte)).isEqualTo(expected);
    }

    @Test
    void findsUsageAndErrorsInPayloadsLargerThanItKeeps() {
        String filler = "x".repeat(400_000);
        assertThat(describe(Responses.read(
                        "openai",
                        200,
                        JSON,
                        Responses.json(
                                "{'data':[" + ("'" + filler + "',").repeat(8) + "0],'usage':{'prompt_tokens':9}}"))))
                .isEqualTo("SUCCESS 9+0+0");
        assertThat(describe(Responses.read(
                        "openai",
                        200,
                        SSE,
                        Responses.json(TEXT + "data: {'response':{'error':{'code':'server_error'},'instructions':'"
                                + filler + "'}}\n"))))
                .isEqualTo("TRANSIENT output");
    }

    @Test
    void noHeaderOrBodyThrowsOrYieldsAnImpossibleNumber() {
        Random random = new Random(7);
        String[] names = {
            "retry-after",
            "retry-after-ms",
            "date",
            "ratelimit",
            "ratelimit-policy",
            "ratelimit-limit",
            "ratelimit-remaining",
            "x-ratelimit-reset",
            "x-ratelimit-limit-tokens",
            "x-ratelimit-remaining-tokens",
            "x-ratelimit-reset-tokens",
            "x-ratelimit-renewalperiod-tokens",
            "x-ratelimit-remaining-req-0-second",
            "anthropic-ratelimit-requests-reset",
            "anthropic-ratelimit-requests-remaining",
            "content-encoding",
            "x-amzn-errortype"
        };
        String[] bits = {
            "",
            "0",
            "1",
            "-",
            ".",
            "9".repeat(14),
            "9".repeat(400),
            "e9",
            "ms",
            "s",
            "m",
            "h",
            " ",
            ",",
            ";",
            "=",
            "\"",
            "r=",
            "t=",
            "w=",
            "remaining=",
            "gzip",
            "br",
            "é",
            "\0",
            "2027-02-10T08:30:20Z",
            "+999999999-12-31T23:59:59Z",
            "Wed, 10 Feb 2027 08:30:50 GMT",
            "{",
            "}",
            "[",
            "]",
            ":",
            "\n",
            "data: ",
            "\"error\":",
            "{\"error\":{\"message\":\"",
            "\"}}",
            "\"usage\":{\"input_tokens\":",
            "try again in ",
            "Limit ",
            "Used ",
            " per day ",
            "{\"retry_after\":",
            "eval_count\""
        };
        Supplier<String> text = () -> random.ints(random.nextInt(7), 0, bits.length)
                .mapToObj(i -> bits[i])
                .collect(Collectors.joining());
        for (int round = 0; round < 20_000; round++) {
            Map<String, String> headers = new HashMap<>(
                    Map.of("content-type", random.nextBoolean() ? "application/json" : "text/event-stream"));
            random.ints(8, 0, names.length).forEach(i -> headers.put(names[i], text.get()));
            ResponseHead head = new ResponseHead(
                    new int[] {200, 400, 429, 503}[random.nextInt(4)],
                    HeaderView.ofSingle(headers),
                    Clock.fixed(Responses.NOW, ZoneOffset.UTC));
            BodyWatch watch =
                    Responses.watch(ProviderTypes.BUILT_IN.get(random.nextInt(ProviderTypes.BUILT_IN.size())), head);
            byte[] body = (text.get() + text.get()).getBytes(UTF_8);
            watch.feed(body, 0, body.length);
            watch.end();
            Verdict verdict = watch.verdict();
            assertThat(requireNonNullElse(verdict.diagnosis().hint(), Duration.ofMillis(1)))
                    .as("%s", headers)
                    .isBetween(Duration.ofMillis(1), Duration.ofDays(31));
            for (Reading reading : verdict.readings()) {
                assertThat(requireNonNullElse(reading.reset(), 0.0)).isBetween(0.0, 31 * 86_400.0);
                assertThat(requireNonNullElse(reading.window(), 1.0))
                        .isPositive()
                        .isFinite();
                assertThat(requireNonNullElse(reading.remaining(), 0.0)).isBetween(0.0, 1e15);
            }
            assertThat(Inspection.of(ByteBuffer.wrap(body)).demand().input()).isBetween(1.0, 1e6);
        }
    }
}
