package dev.ratelimit.testkit;

import static com.github.tomakehurst.wiremock.client.WireMock.aResponse;
import static com.github.tomakehurst.wiremock.client.WireMock.anyUrl;

import com.github.tomakehurst.wiremock.WireMockServer;
import com.github.tomakehurst.wiremock.client.ResponseDefinitionBuilder;
import com.github.tomakehurst.wiremock.client.WireMock;
import com.github.tomakehurst.wiremock.core.WireMockConfiguration;
import com.github.tomakehurst.wiremock.extension.ResponseDefinitionTransformerV2;
import com.github.tomakehurst.wiremock.http.Request;
import com.github.tomakehurst.wiremock.http.ResponseDefinition;
import com.github.tomakehurst.wiremock.stubbing.ServeEvent;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * A provider on a loopback port that enforces a {@link Quota} for each key and model. It answers chat completions,
 * Messages, embeddings, Gemini, Bedrock's Converse and Ollama chats, streamed or not, with "Hello there" or what it is told, and charges a token for every four
 * characters of the messages.
 */
public final class FakeProvider implements AutoCloseable {

    private static final JsonMapper JSON = new JsonMapper();
    private static final Pattern MODEL_IN_PATH = Pattern.compile("/models?/([^/:]+)");
    private static final int JOURNAL = 200;
    private static final int MOST_QUOTAS = 100_000;

    private final Dialect dialect;
    private final WireMockServer server;
    private final Map<String, Enforcer> enforcers = new ConcurrentHashMap<>();
    private final Queue<Fault> script = new ConcurrentLinkedQueue<>();
    private final AtomicLong requests = new AtomicLong();
    private final AtomicLong accepted = new AtomicLong();
    private final AtomicLong refused = new AtomicLong();
    private volatile Quota quota;
    private volatile @Nullable Fault outage;
    private volatile Function<Answer.Question, Answer> model = question -> CannedAnswers.USUAL;
    private volatile Duration shortest = Duration.ZERO;
    private volatile Duration longest = Duration.ZERO;

    private FakeProvider(Dialect dialect, Quota quota) {
        this.dialect = dialect;
        this.quota = quota;
        this.server = new WireMockServer(WireMockConfiguration.options()
                .bindAddress("127.0.0.1")
                .dynamicPort()
                .http2PlainDisabled(true)
                .gzipDisabled(true)
                .templatingEnabled(false)
                .containerThreads(32)
                .jettyAcceptQueueSize(2048)
                .asynchronousResponseEnabled(true)
                .asynchronousResponseThreads(4)
                .maxRequestJournalEntries(JOURNAL)
                .stubRequestLoggingDisabled(true)
                .extensions(new Responder()));
    }

    public static FakeProvider start(Dialect dialect, Quota quota) {
        FakeProvider provider = new FakeProvider(dialect, quota);
        provider.server.start();
        provider.reset();
        return provider;
    }

    /** For {@code ratelimit.providers.<name>.base-url} and for the client. */
    public String baseUrl() {
        return "http://127.0.0.1:" + server.port();
    }

    /** Accepted calls take a time between these. The same request always takes the same time. */
    public FakeProvider latency(Duration from, Duration to) {
        shortest = from;
        longest = to;
        return this;
    }

    /** Changes the limits, keeping what has been spent. */
    public FakeProvider quota(Quota changed) {
        quota = changed;
        enforcers.values().forEach(enforcer -> enforcer.change(changed, now()));
        return this;
    }

    /** Answers the next requests with these, one each. */
    public FakeProvider script(Fault... faults) {
        script.addAll(List.of(faults));
        return this;
    }

    /** Answers every request with this fault, until it is given null. */
    public FakeProvider failAlways(@Nullable Fault fault) {
        outage = fault;
        return this;
    }

    /** Says what the model answers to each request. */
    public FakeProvider answers(Function<Answer.Question, Answer> byRequest) {
        model = byRequest;
        return this;
    }

    /** Forgets the scripted faults and {@link #failAlways}. Spring's test support does so after each test. */
    public FakeProvider clearFaults() {
        script.clear();
        outage = null;
        return this;
    }

    /** Forgets what was spent, the faults, the answers, the counts and added stubs. */
    public FakeProvider reset() {
        enforcers.clear();
        clearFaults();
        model = question -> CannedAnswers.USUAL;
        Stream.of(requests, accepted, refused).forEach(count -> count.set(0));
        server.resetAll();
        server.stubFor(WireMock.any(anyUrl())
                .atPriority(Integer.MAX_VALUE)
                .willReturn(aResponse().withTransformers(Responder.NAME)));
        return this;
    }

    /** Requests that arrived. */
    public long requests() {
        return requests.get();
    }

    /** Requests that were charged and answered. */
    public long accepted() {
        return accepted.get();
    }

    /** Requests that the quota refused. */
    public long refused() {
        return refused.get();
    }

    /** The server, for stubs of your own and for its journal of the last 200 requests. */
    public WireMockServer wireMock() {
        return server;
    }

    @Override
    public void close() {
        server.stop();
    }

    private static double now() {
        return System.currentTimeMillis() / 1000.0;
    }

    private ResponseDefinitionBuilder answer(Request request) {
        requests.incrementAndGet();
        Fault fault = script.poll();
        fault = fault != null ? fault : outage;
        if (fault != null) {
            return response(fault);
        }
        JsonNode body = parse(request.getBody());
        String path = request.getUrl().split("\\?", 2)[0];
        Matcher inPath = MODEL_IN_PATH.matcher(path);
        String modelName = inPath.find() ? inPath.group(1) : body.path("model").asString("");
        Answer answer = model.apply(new Answer.Question(modelName, lastMessage(body), request.getBodyAsString()));
        // A signature differs for each request after its key's id.
        String key = Stream.of("Authorization", "x-api-key", "api-key", "x-goog-api-key")
                        .map(request::getHeader)
                        .filter(Objects::nonNull)
                        .findFirst()
                        .orElse("")
                        .split(",", 2)[0]
                + "/" + modelName;
        long input = Math.max(
                1,
                Stream.of("messages", "input", "contents", "requests")
                                .map(body::path)
                                .mapToLong(FakeProvider::characters)
                                .sum()
                        / 4);
        long millis = shortest.toMillis()
                + new SplittableRandom(Arrays.hashCode(request.getBody()))
                        .nextLong(Math.max(0, longest.toMillis() - shortest.toMillis()) + 1);
        if (enforcers.size() >= MOST_QUOTAS) {
            enforcers.clear();
        }
        Enforcer.Ruling ruling = enforcers
                .computeIfAbsent(key, name -> new Enforcer(dialect, quota, now()))
                .admit(
                        new Enforcer.Ask(
                                input,
                                body.path("max_tokens").asLong(0),
                                CannedAnswers.outputTokens(answer),
                                millis / 1000.0),
                        now());
        (ruling.refusal() == null ? accepted : refused).incrementAndGet();
        ResponseDefinitionBuilder response = ruling.refusal() != null
                ? response(Fault.of(429, ruling.refusal()))
                : response(CannedAnswers.of(
                                path,
                                body.path("stream").asBoolean(false),
                                answer,
                                input,
                                Math.max(
                                        1,
                                        body.path("input").size()
                                                + body.path("requests").size())))
                        .withFixedDelay((int) millis);
        ruling.headers().forEach(response::withHeader);
        return response;
    }

    private static JsonNode parse(byte[] body) {
        try {
            return JSON.readTree(body);
        } catch (JacksonException notJson) {
            return JSON.missingNode();
        }
    }

    private static long characters(JsonNode node) {
        return node.isString()
                ? node.asString().length()
                : node.valueStream().mapToLong(FakeProvider::characters).sum();
    }

    private static String lastMessage(JsonNode body) {
        JsonNode messages = body.has("contents") ? body.path("contents") : body.path("messages");
        JsonNode last = messages.path(messages.size() - 1);
        return text(last.has("parts") ? last.path("parts") : last.path("content"));
    }

    /** A part holds text, or a tool's result in one of several shapes. */
    private static String text(JsonNode content) {
        if (content.isArray()) {
            return content.valueStream().map(FakeProvider::text).collect(Collectors.joining());
        }
        return content.has("text")
                ? text(content.path("text"))
                : content.has("content")
                        ? text(content.path("content"))
                        : content.isString() ? content.asString() : content.toString();
    }

    private static ResponseDefinitionBuilder response(Fault canned) {
        if (canned.status() == 0) {
            return aResponse().withFault(com.github.tomakehurst.wiremock.http.Fault.CONNECTION_RESET_BY_PEER);
        }
        ResponseDefinitionBuilder response =
                aResponse().withStatus(canned.status()).withBody(BinaryEvents.bytes(canned));
        canned.headers().forEach(response::withHeader);
        return response;
    }

    private final class Responder implements ResponseDefinitionTransformerV2 {
        static final String NAME = "fake-provider";

        @Override
        public ResponseDefinition transform(ServeEvent event) {
            return answer(event.getRequest()).build();
        }

        @Override
        public String getName() {
            return NAME;
        }

        @Override
        public boolean applyGlobally() {
            return false;
        }
    }
}
