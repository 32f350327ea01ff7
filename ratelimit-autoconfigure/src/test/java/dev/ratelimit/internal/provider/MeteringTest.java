package dev.ratelimit.internal.provider;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.budget.ChargingRule;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.internal.call.Endpoints;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Fault;
import java.net.URI;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;

/** Scopes and costs follow what each provider meters. */
class MeteringTest {

    private static Fault ok(String headers) {
        Fault answer = Fault.of(200, "{}");
        for (String line : headers.split(" \\| ", -1)) {
            answer = answer.withHeader(line.split(": ", 2)[0], line.split(": ", 2)[1]);
        }
        return answer;
    }

    private static List<String> limits(Sim sim) {
        return sim.limiter.scopes().stream()
                .flatMap(scope -> scope.limits().stream())
                .filter(limit -> limit.source() != ScopeView.Source.RAMP)
                .map(limit -> limit.name() + " " + limit.kind() + " " + (long) limit.remaining())
                .toList();
    }

    private static SimCall post(Sim sim, String path, String json) {
        return sim.call()
                .set(call -> {
                    call.url = Sim.BASE + path;
                    call.body = json.replace('\'', '"');
                })
                .start();
    }

    @ParameterizedTest
    @CsvSource(delimiterString = "=>", textBlock = """
            x-ratelimit-limit-requests: 600 | x-ratelimit-remaining-requests: 500 | llm_provider-x-ratelimit-limit-requests: 600 | llm_provider-x-ratelimit-remaining-requests: 500 | llm_provider-x-ratelimit-reset-requests: 10s => requests bucket 500
            x-ratelimit-limit-requests: 50 | x-ratelimit-remaining-requests: 49 | llm_provider-x-ratelimit-limit-requests: 600 | llm_provider-x-ratelimit-remaining-requests: 500 | llm_provider-x-ratelimit-reset-requests: 10s => requests bucket 500,requests-gateway sliding window 49
            x-ratelimit-api_key-limit-requests: 50 | x-ratelimit-api_key-remaining-requests: 49 | x-ratelimit-team-limit-tokens: 9000 | x-ratelimit-team-remaining-tokens: 8000 => requests-api-key sliding window 49,tokens-team sliding window 8000
            x-ratelimit-limit-requests: 50 | x-ratelimit-remaining-requests: 0 | Age: 30 => ''
            anthropic-fast-input-tokens-limit: 9000 | anthropic-fast-input-tokens-remaining: 0 => ''
            """)
    void readsLimitsWhereverAGatewayPutsThem(String headers, String expected) {
        Sim sim = new Sim().always(ok(headers));
        sim.one();
        assertThat(limits(sim).stream().sorted().collect(Collectors.joining(",")))
                .isEqualTo(expected);
    }

    @ParameterizedTest
    @ValueSource(strings = {"'speed':'fast'", "'service_tier':'flex'"})
    void aSpentTierHoldsNoStandardCall(String tier) {
        Sim sim = new Sim("providers.p.type=anthropic");
        Fault none = Fault.of(429, "{\"error\":{\"message\":\"Over your limit of 0 input tokens per minute\"}}");
        sim.provider = call -> call.body != null ? SimCall.Answer.of(none) : SimCall.Answer.ok(0.1);
        IntStream.range(0, 40).forEach(i -> post(sim, "/v1/messages", "{'model':'m','messages':[]," + tier + "}"));
        sim.finish();
        assertThat(sim.limiter.controls.blocked()).isOne();
        assertThat(sim.one().succeeded()).isTrue();
    }

    @Test
    void aFastCallReadsTheFastLimits() {
        Sim sim = new Sim()
                .always(ok("anthropic-fast-input-tokens-limit: 9000 | anthropic-fast-input-tokens-remaining: 5000"));
        post(sim, "/v1/messages", "{'model':'m','messages':[],'speed':'fast'}");
        assertThat(limits(sim.finish())).singleElement().asString().startsWith("fast-input-tokens bucket");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aSpentSearchQuotaHoldsNoOtherRoute(boolean github) {
        Sim sim = new Sim();
        sim.provider = call -> {
            boolean search = call.url.contains("search");
            String left = search ? "0" : "4000";
            return SimCall.Answer.of(ok(
                    github
                            ? "x-ratelimit-limit: 5000 | x-ratelimit-reset: 50 | x-ratelimit-remaining: " + left
                                    + " | x-ratelimit-resource: " + (search ? "search" : "core")
                            : "RateLimit: \"a\";t=50;r=" + left + ";pk=:" + (search ? "YQ==" : "Yg==") + ":"));
        };
        Function<String, SimCall> get = path -> {
            SimCall call = sim.call()
                    .set(each -> each.url = Sim.BASE + path)
                    .set(each -> each.method = "GET")
                    .start();
            sim.time.advance(1);
            return call;
        };
        assertThat(Stream.of("/search/issues", "/repos/a", "/search/issues").map(get))
                .allMatch(SimCall::succeeded);
        assertThat(get.apply("/search/code").sentAt).isEmpty();
        assertThat(get.apply("/repos/b").succeeded()).isTrue();
    }

    @Test
    void aStatedCapOnRunningCallsHoldsUntilAnAnswerNoLongerStatesIt() {
        Sim sim = new Sim();
        Fault capped = ok("RateLimit-Policy: \"c\";q=2;qu=\"concurrent-requests\"");
        sim.provider = call -> new SimCall.Answer(capped, 10, null);
        sim.one();
        List<SimCall> batch = sim.batch(6, call -> {});
        sim.time.advance(5);
        assertThat(batch).filteredOn(call -> !call.sentAt.isEmpty()).hasSize(2);
        sim.provider = call -> SimCall.Answer.ok(10);
        assertThat(sim.finish().limiter.scopes().get(0).slots().get(0).cap()).isNull();
    }

    @Test
    void eachItemOfAGeminiBatchIsARequestButNotASend() {
        Sim sim = new Sim(
                "providers.p.type=gemini", "providers.p.per-model.requests=1000", "providers.p.per-model.period=1h");
        String items =
                String.join(",", Collections.nCopies(100, "{'model':'models/e','content':{'parts':[{'text':'a'}]}}"));
        IntStream.range(0, 3)
                .forEach(i -> post(sim, "/v1beta/models/e:batchEmbedContents", "{'requests':[" + items + "]}"));
        assertThat(sim.finish().end()).isLessThan(1);
        assertThat(limits(sim)).containsExactly("configured-requests fixed window 700");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            {'error':{'details':[{'violations':[{'quotaId':'RequestsPerDayPerProject'}]},{'retryDelay':'5s'}]}} | 2027-03-02T08:00:00Z
            {'error':{'message':'Weekly limit reached. It resets on 2027-03-04 at 06:00 UTC'}}                   | 2027-03-04T06:00:00Z
            """)
    void aRefusalSaysWhenASpentQuotaIsBack(String error, Instant back) {
        Sim sim = new Sim("providers.p.type=gemini").always(Fault.of(429, error.replace('\'', '"')));
        sim.batch(9, call -> {});
        assertThat(sim.finish().one().outcome.refusal().retryAt()).isCloseTo(back, within(1, ChronoUnit.SECONDS));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            /v1beta/interactions       | {'model':'m','input':'a'}           | m
            /v1/responses/compact      | {'model':'m','input':'a'}           | m
            /v1/conversations          | {'model':'m','inputs':'a'}          | m
            /v1/images/edits           | {'model':'m','prompt':'a'}          | m
            /v1/images/edits           | --x~Content-Disposition: form-data; name='model'~~m~--x-- | m
            /v1/messages/count_tokens  | {'model':'m','messages':[]}         | -
            /v1/fine_tuning/jobs       | {'model':'m','training_file':'a'}   | -
            /cars                      | {'model':'Golf'}                    | -
            """)
    void aRouteIsKnownByWhatItsRequestHolds(String path, String body, String model) {
        Sim sim = new Sim("providers.p.per-model.tokens=100000", "providers.p.per-model.period=1h");
        post(sim, path, body.replace("~", "\r\n"));
        assertThat(sim.finish().limiter.scopes().get(0).model()).isEqualTo(model);
        assertThat(limits(sim)).hasSize(model.equals("-") ? 0 : 1).noneMatch(limit -> limit.endsWith(" 100000"));
    }

    @ParameterizedTest
    @CsvSource({
        "bedrock-mantle.us-east-1.api.aws, bedrock",
        "aws-external-anthropic.us-east-1.api.aws, anthropic",
        "aiplatform.eu.rep.googleapis.com, gemini",
        "claude.googleapis.com, anthropic",
        "acme.openai.azure.us, azure-openai",
        "westus.api.cognitive.microsoft.com/openai, azure-openai",
        "dashscope-intl.aliyuncs.com, alibaba"
    })
    void knowsTheCloudsHosts(String host, String type) {
        assertThat(Endpoints.typeOf(URI.create("https://" + host + "/v1"), ProviderTypes.BUILT_IN)
                        .name())
                .isEqualTo(type);
    }

    @ParameterizedTest
    @CsvSource({
        "bedrock, us.anthropic.claude-opus-4-8, RESERVED, 15",
                "bedrock, global.anthropic.claude-sonnet-5, RESERVED, 10",
        "bedrock, anthropic.claude-sonnet-4-5-v1:0, RESERVED, 5", "bedrock, amazon.nova-pro, RESERVED, 1",
        "azure-openai, Claude-Opus, GENERATED, 1", "azure-openai, gpt-4.1, CAP, 1"
    })
    void chargesByTheModel(String type, String model, ChargingRule.Output output, double factor) {
        assertThat(Responses.type(type).chargingOf(model))
                .extracting(ChargingRule::output, ChargingRule::outputFactor)
                .containsExactly(output, factor);
    }

    @Test
    void aUserCanSetTheChargingRule() {
        Sim sim = new Sim(
                        "providers.p.charging.output=generated",
                        "providers.p.charging.output-factor=3",
                        "providers.p.charging.cached-is-free=true",
                        "providers.p.per-model.tokens=10000",
                        "providers.p.per-model.period=1h")
                .always(Fault.of(
                        200, "{\"usage\":{\"prompt_tokens\":100,\"cached_tokens\":60,\"completion_tokens\":20}}"));
        sim.one();
        assertThat(limits(sim)).containsExactly("configured-tokens fixed window 9900");
    }

    @Test
    void aSpentQuotaAtApiManagementFallsBack() {
        Sim sim = new Sim(
                        "providers.q.base-url=http://provider.test:81",
                        "fallbacks[0].provider=p",
                        "fallbacks[0].when=quota",
                        "fallbacks[0].alternatives[0].provider=q")
                .script(Fault.of(403, "{}").withHeader("Retry-After", "7200"));
        assertThat(sim.one().outcome.fallback()).isEqualTo(CallOutcome.FallbackCause.QUOTA);
    }

    @Test
    @ExtendWith(OutputCaptureExtension.class)
    void aModelCallToAnUncoveredHostIsMentionedOnce(CapturedOutput output) {
        Engine engine = new Sim().limiter.engine;
        Stream.of(
                        "http://ann:pw@gpu.test:8000/v1/chat/completions?key=k",
                        "http://gpu.test:8000/v1/embeddings",
                        "http://shop.test/v1/messages")
                .forEach(url -> engine.find(URI.create(url), HeaderView.NONE));
        assertThat(output.getOut().lines().filter(line -> line.contains("not paced")))
                .singleElement()
                .asString()
                .endsWith("ratelimit.providers.gpu-test-8000.base-url=http://gpu.test:8000");
    }
}
