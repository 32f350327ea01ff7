package dev.ratelimit.internal.provider;

import static java.util.Objects.requireNonNullElse;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.provider.ProviderType;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ClassifierTest {

    @ParameterizedTest
    @CsvSource(delimiterString = "=>", quoteCharacter = '`', textBlock = """
            openai => 429 => => {'error':{'message':'Limit hit on tokens per min (TPM): Limit 60000, Used 59000, Requested 4000. Please try again in 3.25s.','type':'tokens','code':'rate_limit_exceeded'}} => TOKEN_RATE MODEL 3250
            openai => 429 => retry-after: 5 => {'error':{'message':'RPM reached, try again in 120ms','type':'requests','code':'rate_limit_exceeded'}} => REQUEST_RATE MODEL 5000
            openai => 429 => => {'error':{'message':'On tokens per min (TPM): Limit 20000, Requested 26000.','type':'tokens','code':'rate_limit_exceeded'}} => TOO_LARGE CALL
            openai => 429 => => {'error':{'message':'On requests per day (RPD): Limit 200, Used 200, Requested 1. Please try again in 7m12s.','type':'requests'}} => LONG_QUOTA MODEL 432000
            openai => 429 => => {'error':{'message':'On requests per day (RPD): Limit 5000, Used 5000, Requested 1. Please try again in 17.28s.','type':'requests'}} => LONG_QUOTA MODEL 17280 soon
            openai => 429 => => {'error':{'code':'project_spend_limit_exceeded'}} => BILLING ACCOUNT
            openai => 429 => => {'error':{'type':'rate_limit_error','code':'slow_down'}} => REQUEST_RATE MODEL
            openai => 429 => => {'error':{'message':'Resource Unavailable'}} => CAPACITY ENDPOINT
            openai => 400 => => {'error':{'code':'context_length_exceeded'}} => TOO_LARGE CALL
            openai => 400 => => {'error':{'message':'Invalid value: `my credit balance is low`'}} => PERMANENT CALL
            openai => 401 => => {'error':{'code':'invalid_api_key'}} => PERMANENT CALL
            openai => 500 => => {'error':{'type':'server_error'}} => TRANSIENT ENDPOINT
            openai => 504 => => => UNKNOWN_OUTCOME ENDPOINT
            anthropic => 429 => retry-after: 12 => {'error':{'type':'rate_limit_error','message':'Over your limit of 8,000 output tokens per minute. Reduce the prompt length.'}} => TOKEN_RATE MODEL 12000
            anthropic => 429 => => {'error':{'type':'rate_limit_error','message':'Too many concurrent connections.'}} => CONCURRENCY MODEL
            anthropic => 429 => => {'error':{'type':'rate_limit_error','details':{'error_code':'enforced_spend_limit_reached'}}} => BILLING ACCOUNT
            anthropic => 400 => => {'error':{'type':'invalid_request_error','message':'You have reached your specified workspace API usage limits.'}} => BILLING ACCOUNT
            anthropic => 400 => => {'error':{'type':'invalid_request_error','message':'thinking.budget_tokens is too small'}} => PERMANENT CALL
            anthropic => 413 => => {'error':{'type':'request_too_large'}} => TOO_LARGE CALL
            anthropic => 529 => => {'error':{'type':'overloaded_error'}} => CAPACITY ENDPOINT
            gemini => 429 => => [{'error':{'message':'Check your plan and billing. Please retry in 21.5s.','status':'RESOURCE_EXHAUSTED','details':[{'violations':[{'quotaId':'InputTokensPerModelPerMinute'}]},{'retryDelay':'21s'}]}}] => TOKEN_RATE MODEL 21500
            gemini => 429 => => {'error':{'status':'RESOURCE_EXHAUSTED','details':[{'violations':[{'quotaId':'RequestsPerMinute'},{'quotaId':'RequestsPerDayPerProject'}]},{'retryDelay':'9s'}]}} => LONG_QUOTA MODEL 9000
            gemini => 429 => => {'error':{'message':'Quota exceeded for metric: requests, limit: 0','status':'RESOURCE_EXHAUSTED','details':[{'violations':[{'quotaId':'RequestsPerMinute'}]},{'retryDelay':'9s'}]}} => LONG_QUOTA MODEL 9000
            gemini => 429 => => {'error':{'message':'You exceeded your current quota, check plan and billing.','status':'RESOURCE_EXHAUSTED'}} => RATE MODEL
            gemini => 429 => => {'error':{'message':'Resource exhausted, see error-code-429','status':'RESOURCE_EXHAUSTED'}} => CAPACITY ENDPOINT
            gemini => 429 => => {'error':{'message':'Quota exceeded for generate_content_requests_per_minute_per_project','status':'RESOURCE_EXHAUSTED'}} => REQUEST_RATE MODEL
            azure-openai => 429 => retry-after: 2 | retry-after-ms: 0 => {'error':{'code':'429','message':'Over the call rate limit of this tier.'}} => REQUEST_RATE MODEL 2000
            azure-openai => 429 => => {'error':{'code':'429','message':'Over the token rate limit. Please retry after 86400 seconds.'}} => TOO_LARGE CALL 86400000
            azure-openai => 429 => => {'error':{'code':'429','message':'Over the call rate limit. Please retry after 86400 seconds.'}} => TOO_LARGE CALL 86400000
            azure-openai => 429 => => {'error':{'message':'The service is temporarily unable to process this.'}} => CAPACITY ENDPOINT
            bedrock => 429 => x-amzn-errortype: ThrottlingException:x => {'message':'Too many tokens per day, wait.'} => LONG_QUOTA MODEL
            bedrock => 429 => x-amzn-errortype: ThrottlingException:x => {'message':'Too many tokens, wait.'} => TOKEN_RATE MODEL
            bedrock => 400 => x-amzn-errortype: ValidationException:x => {'message':'Input is too long for this model.'} => TOO_LARGE CALL
            groq => 429 => => {'error':{'message':'On tokens per day (TPD): Limit 500000, Used 499000, Requested 9000. Please try again in 23m2.4s. See /billing','type':'tokens'}} => LONG_QUOTA CALL 1382400
            groq => 413 => retry-after: 3 => {'error':{'type':'tokens','code':'rate_limit_exceeded'}} => TOO_LARGE CALL 3000
            groq => 498 => => => CAPACITY ENDPOINT
            mistral => 429 => x-ratelimit-limit-tokens-minute: 5000 | x-ratelimit-remaining-tokens-minute: 0 => {'type':'rate_limited','code':'1300'} => TOKEN_RATE MODEL
            mistral => 429 => => {'code':'3505'} => CAPACITY ENDPOINT
            cerebras => 429 => retry-after: 60 => {'message':'Tokens per day limit exceeded','code':'token_quota_exceeded'} => LONG_QUOTA MODEL 60000
            cerebras => 429 => retry-after: 60 => {'message':'Tokens per minute limit exceeded','code':'token_quota_exceeded'} => TOKEN_RATE MODEL 60000
            cerebras => 503 => x-should-retry: false => {'code':'queue_exceeded'} => CAPACITY ENDPOINT
            openrouter => 429 => => {'error':{'message':'Rate limit exceeded: free-models-per-day. Add credits.','code':429}} => LONG_QUOTA MODEL
            openrouter => 402 => => {'error':{'code':402,'message':'Needs more credits, or fewer max_tokens.'}} => BILLING CALL
            openrouter => 402 => => {'error':{'code':402,'metadata':{'reason':'in_flight_budget_exhausted','headers':{'Retry-After':'30'}}}} => CONCURRENCY MODEL 30000
            openrouter => 200 => content-type: application/json | retry-after: 9 => {'error':{'code':502,'message':'Bad upstream'}} => TRANSIENT ENDPOINT
            together => 429 => => {'error':{'type':'dynamic_token_limited'}} => TOKEN_RATE MODEL
            xai => 403 => => {'code':'Denied','error':'Your team has used all available credits.'} => BILLING ACCOUNT
            deepseek => 402 => => {'error':{'message':'Insufficient Balance'}} => BILLING ACCOUNT
            deepseek => 429 => => {'error':{'message':'Slow down'}} => CONCURRENCY MODEL
            fireworks => 412 => => {} => BILLING ACCOUNT
            cohere => 429 => => {'message':'Limited to 1000 API calls / month.'} => LONG_QUOTA MODEL
            cohere => 400 => => {'error_type':'TOO_MANY_TOKENS'} => TOO_LARGE CALL
            litellm => 401 => => {'error':{'message':'Budget has been exceeded! Cost: 11'}} => BILLING ACCOUNT
            litellm => 429 => rate_limit_type: tokens => {'error':{'message':'Over the limit'}} => TOKEN_RATE MODEL
            litellm => 429 => => {'error':{'message':'No deployments available for this model. Try again in 45 seconds.'}} => CAPACITY ENDPOINT 45000
            litellm => 400 => => {'error':{'message':'ExceededBudget: End User=ann over budget','type':'budget_exceeded'}} => BILLING CALL
            litellm => 429 => => {'error':{'message':'You exceeded your current quota. status: RESOURCE_EXHAUSTED'}} => RATE MODEL
            openrouter => 402 => => {'error':{'message':'Prompt tokens limit exceeded: 900 > 400'}} => BILLING CALL
            openrouter => 429 => => {'error':{'metadata':{'raw':'minimax/minimax-m2 is rate-limited upstream'}}} => CAPACITY ENDPOINT
            bedrock => 408 => x-amzn-errortype: ModelTimeoutException => {} => UNKNOWN_OUTCOME ENDPOINT
            azure-openai => 429 => => {'error':{'message':'Rate limit of 2 per 0s exceeded for UserConcurrentRequests. Please wait 3 seconds.'}} => CONCURRENCY MODEL 3000
            auto => 422 => => {'detail':[{'type':'extra_forbidden','input':{'reason':'billing_question'}}]} => PERMANENT CALL
            ollama => 503 => => {'error':'server busy'} => CAPACITY ENDPOINT
            auto => 403 => x-ratelimit-limit: 60 | x-ratelimit-remaining: 0 | x-ratelimit-reset: 900 => {} => REQUEST_RATE MODEL
            auto => 403 => => {'message':'Not your repository'} => PERMANENT CALL
            auto => 429 => => {'type':'https://example.test/problems#temporary-reduced-capacity'} => CAPACITY ENDPOINT
            auto => 429 => => {'error':{'code':'insufficient_quota','mess => RATE MODEL
            openai => 429 => => <html>daily spend limit</html> => RATE MODEL proxy
            openai => 402 => => <html>squid</html> => BILLING CALL proxy
            anthropic => 503 => => upstream connect error => TRANSIENT ENDPOINT proxy
            auto => 429 => => {'error':{'code':'insufficient_quota','message':'Allocated quota exceeded, raise it.'}} => TOKEN_RATE MODEL
            auto => 429 => => {'error':{'code':'insufficient_quota','message':'You exceeded your current quota.'}} => RATE MODEL
            auto => 429 => => {'error':{'code':'insufficient_quota','message':'See https://platform.openai.com/docs'}} => BILLING ACCOUNT
            auto => 403 => => {'error':{'code':'insufficient_quota'}} => BILLING ACCOUNT
            gemini => 429 => => {'error':{'code':'too_many_requests','message':'You exceeded your current quota, check billing.'}} => RATE MODEL
            alibaba => 429 => => {'error':{'code':'insufficient_quota','message':'You exceeded your current quota.'}} => TOKEN_RATE MODEL
            alibaba => 429 => => {'code':'Throttling.BurstRate'} => REQUEST_RATE MODEL
            alibaba => 400 => => {'code':'Arrearage'} => BILLING ACCOUNT
            vllm => 503 => => {'error':{'message':'The engine is busy.','type':'Service Unavailable','code':503}} => CONCURRENCY MODEL
            vllm => 400 => => {'error':{'message':'The maximum context length is 4096 tokens.','type':'BadRequestError','code':400}} => TOO_LARGE CALL
            llama-cpp => 503 => => {'error':{'code':503,'message':'Loading model','type':'unavailable_error'}} => CAPACITY ENDPOINT
            llama-cpp => 400 => => {'error':{'code':400,'type':'exceed_context_size_error'}} => TOO_LARGE CALL
            anthropic => 429 => => {'error':{'type':'rate_limit_error','message':'Usage credits are required for 1M context.'}} => TOO_LARGE CALL
            auto => 429 => => {'error':{'message':'Your 5-hour limit is used up.'}} => LONG_QUOTA MODEL
            auto => 429 => => {'error':{'message':'Limit reached for 3 days.'}} => LONG_QUOTA MODEL
            auto => 429 => => {'error':{'message':'Limit exceeded: limit_rpd/vendor/x'}} => LONG_QUOTA MODEL
            auto => 429 => => {'error':{'message':'Limit exceeded: limit_rpm/vendor/x'}} => REQUEST_RATE MODEL
            auto => 429 => => {'error':{'message':'It will reset at 2027-02-10 19:12:44'}} => LONG_QUOTA MODEL
            auto => 429 => => {'error':{'message':'It will reset at 2027-02-10 16:30:50'}} => RATE MODEL
            auto => 429 => => {'error':{'message':'It resets at 2027-02-10T16:30:50+08:00'}} => RATE MODEL 30000
            auto => 429 => => {'error':{'message':'It resets at 2027-13-45 10:00 UTC'}} => RATE MODEL
            auto => 429 => => {'error':{'metadata':{'headers':{'X-RateLimit-Limit':'9','X-RateLimit-Remaining':'0','X-RateLimit-Reset':'40000'}}}} => LONG_QUOTA MODEL
            litellm => 429 => => {'error':{'message':'Upstream: {\\'X-RateLimit-Remaining\\':\\'0\\',\\'X-RateLimit-Reset\\':\\'40000\\'}'}} => LONG_QUOTA MODEL
            litellm => 400 => => {'error':{'message':'Key exceeded budget for model=a','type':'budget_exceeded'}} => BILLING MODEL
            auto => 403 => => {'message':'You have exceeded a secondary rate limit.'} => RATE MODEL 60000
            azure-openai => 403 => retry-after: 900 => {'statusCode':403,'message':'Token quota is exceeded.'} => LONG_QUOTA MODEL 900000
            azure-openai => 403 => retry-after: 20 => {'statusCode':403,'message':'Token quota is exceeded.'} => LONG_QUOTA MODEL 20000 soon
            auto => 524 => => {'cloudflare_error':true,'retry_after':30} => UNKNOWN_OUTCOME ENDPOINT 30000 proxy
            """)
    void classifies(String type, int status, String headers, String body, String expected) {
        Verdict verdict = Responses.read(
                        type, status, requireNonNullElse(headers, ""), Responses.json(requireNonNullElse(body, "")))
                .verdict();
        Diagnosis found = verdict.diagnosis();
        assertThat(found.kind() + " " + found.reach()
                        + (found.hint() == null ? "" : " " + found.hint().toMillis())
                        + (verdict.refillsSoon() ? " soon" : "") + (found.fromProxy() ? " proxy" : ""))
                .isEqualTo(expected);
    }

    @Test
    void keepsTheCodeAndTheRequestIdButNothingThatLooksLikeAKey() {
        Diagnosis plain = Responses.read(
                        "openai",
                        429,
                        "x-request-id: req_7",
                        Responses.json("{'error':{'type':'tokens','code':'rate_limit_exceeded'}}"))
                .verdict()
                .diagnosis();
        assertThat(plain.code()).isEqualTo("rate_limit_exceeded");
        assertThat(plain.requestId()).isEqualTo("req_7");
        Diagnosis odd = Responses.read(
                        "openai", 401, "x-request-id: <b>", Responses.json("{'error':{'code':'sk-abc'}}"))
                .verdict()
                .diagnosis();
        assertThat(odd.code()).isNull();
        assertThat(odd.requestId()).isNull();
    }

    @Test
    void readsCompressedErrorsAndFallsBackOnTheStatus() throws IOException {
        ByteArrayOutputStream zipped = new ByteArrayOutputStream();
        byte[] error = Responses.json("{'error':{'code':'insufficient_quota'}}");
        try (GZIPOutputStream out = new GZIPOutputStream(zipped)) {
            out.write(error);
        }
        assertThat(Responses.read("openai", 429, "content-encoding: gzip", zipped.toByteArray())
                        .verdict()
                        .diagnosis()
                        .kind())
                .isEqualTo(Diagnosis.Kind.BILLING);
        assertThat(Responses.read("openai", 429, "content-encoding: br", storedBrotli(error))
                        .verdict()
                        .diagnosis()
                        .kind())
                .isEqualTo(Diagnosis.Kind.BILLING);
        assertThat(Responses.read("openai", 429, "content-encoding: gzip", error)
                        .verdict()
                        .diagnosis()
                        .kind())
                .isEqualTo(Diagnosis.Kind.RATE);
    }

    /** One uncompressed meta-block and an empty last one. */
    private static byte[] storedBrotli(byte[] data) {
        int header = ((data.length - 1) << 4) | (1 << 20);
        return ByteBuffer.allocate(data.length + 4)
                .put((byte) header)
                .put((byte) (header >> 8))
                .put((byte) (header >> 16))
                .put(data)
                .put((byte) 3)
                .array();
    }

    @Test
    void aUsersCodesOutrankTheTables() {
        ProviderType type = ProviderType.named("acme")
                .errorCode("E42", Diagnosis.Kind.BILLING)
                .errorCode("420", Diagnosis.Kind.REQUEST_RATE);
        BodyWatch coded = Responses.watch(type, Responses.head(429, ""));
        byte[] body = Responses.json("{'code':'e42'}");
        coded.feed(body, 0, body.length);
        assertThat(coded.verdict().diagnosis().kind()).isEqualTo(Diagnosis.Kind.BILLING);
        assertThat(Responses.watch(type, Responses.head(420, ""))
                        .verdict()
                        .diagnosis()
                        .kind())
                .isEqualTo(Diagnosis.Kind.REQUEST_RATE);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            400 | m             | out of credits     | Unknown voice out of credits              | PERMANENT
            400 | m             | hello              | Your account is out of credits            | BILLING
            404 | out of funds  | hello              | No model named out of funds               | PERMANENT
            403 | m             | rate limit         | The words rate limit are not allowed      | PERMANENT
            400 | m             | context window     | Unknown field context window              | PERMANENT
            429 | daily-reports | hello              | Too many requests to daily-reports        | RATE
            429 | m             | tokens per minute  | Over your tokens per minute. Pay monthly! | TOKEN_RATE
            """)
    void wordsThatRepeatTheRequestDecideNothing(
            int status, String model, String input, String message, Diagnosis.Kind expected) {
        BodyWatch watch = new BodyWatch(
                new LimitReader(Responses.type("openai")),
                Responses.head(status, ""),
                new RequestTraits(true, model, false, ByteBuffer.wrap(Responses.json("{'input':'" + input + "'}"))));
        byte[] body = Responses.json("{'error':{'message':'" + message + "'}}");
        watch.feed(body, 0, body.length);
        assertThat(watch.verdict().diagnosis().kind()).isEqualTo(expected);
    }
}
