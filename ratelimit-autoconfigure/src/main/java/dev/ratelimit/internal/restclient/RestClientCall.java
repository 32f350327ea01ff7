package dev.ratelimit.internal.restclient;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.internal.call.Attempt;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.internal.call.Call;
import dev.ratelimit.internal.call.Reroute;
import dev.ratelimit.internal.call.SyntheticRefusal;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.retry.Delivery;
import dev.ratelimit.internal.spring.Redirects;
import dev.ratelimit.internal.spring.SpringHeaders;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.time.Clock;
import java.util.AbstractMap;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpRequest;
import org.springframework.http.HttpStatus;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.client.ClientHttpResponse;
import org.springframework.http.client.support.HttpRequestWrapper;
import org.springframework.util.MultiValueMapAdapter;
import org.springframework.web.client.HttpClientErrorException;

/** One RestClient request in the attempt loop. */
final class RestClientCall extends BlockingCall<ClientHttpResponse> {

    /** Spring AI's and LangChain4j's retry loops, which call their clients on the same thread. */
    private static final Pattern RETRY_LOOP = Pattern.compile(
            "org\\.springframework\\.core\\.retry\\.RetryTemplate|dev\\.langchain4j\\.internal\\.RetryUtils");

    /** The way down to the client. */
    interface Sender {
        /** Without a reroute, it sends the caller's body. */
        ClientHttpResponse send(HttpRequest request, @Nullable Reroute reroute, Attempt attempt) throws IOException;
    }

    private final HttpRequest request;
    private final Sender sender;
    private final Clock clock;

    RestClientCall(Call call, HttpRequest request, Sender sender, Clock clock) {
        super(call);
        this.request = request;
        this.sender = sender;
        this.clock = clock;
    }

    @Override
    public boolean retriesByItself() {
        return StackWalker.getInstance()
                .walk(frames -> frames.anyMatch(
                        frame -> RETRY_LOOP.matcher(frame.getClassName()).matches()));
    }

    /** Each attempt gets its own headers, since later interceptors add to them on every pass. */
    @Override
    protected ClientHttpResponse exchange(Attempt attempt) throws IOException {
        Reroute reroute = attempt.reroute();
        HttpHeaders headers = reroute == null ? SpringHeaders.copy(request.getHeaders()) : sealed(reroute);
        HttpRequest sent = new HttpRequestWrapper(request) {
            @Override
            public URI getURI() {
                return reroute == null ? request.getURI() : reroute.uri();
            }

            @Override
            public HttpHeaders getHeaders() {
                return headers;
            }
        };
        ClientHttpResponse response = sender.send(sent, reroute, attempt);
        if (response.getStatusCode().isError()
                && Redirects.answersLaterGet(request.getMethod(), null, response, response.getHeaders())) {
            attempt.reached(Delivery.CARRIED_OUT);
        }
        return response;
    }

    /** Headers that ignore what a later interceptor adds, which may be the original's credentials. */
    private static HttpHeaders sealed(Reroute reroute) {
        Map<String, List<String>> all = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
        reroute.headers().forEach((name, values) -> all.put(name, new ArrayList<>(values)));
        all.put(HttpHeaders.CONTENT_LENGTH, List.of(Integer.toString(reroute.body().length)));
        return new HttpHeaders(new MultiValueMapAdapter<>(new AbstractMap<String, List<String>>() {
            @Override
            public Set<Map.Entry<String, List<String>>> entrySet() {
                return all.entrySet();
            }

            @Override
            public @Nullable List<String> get(@Nullable Object name) {
                List<String> values = all.get(name);
                return values == null || Reroute.isPortable(String.valueOf(name)) ? values : new ArrayList<>(values);
            }

            @Override
            public @Nullable List<String> put(String name, List<String> values) {
                return Reroute.isPortable(name) ? all.put(name, values) : null;
            }
        }));
    }

    @Override
    protected int status(ClientHttpResponse response) throws IOException {
        return response.getStatusCode().value();
    }

    @Override
    protected HeaderView headers(ClientHttpResponse response) {
        return new SpringHeaders(response.getHeaders());
    }

    @Override
    protected InputStream body(ClientHttpResponse response) throws IOException {
        return response.getBody();
    }

    @Override
    protected void close(ClientHttpResponse response) {
        response.close();
    }

    @Override
    protected ClientHttpResponse rebuild(
            ClientHttpResponse response, InputStream content, @Nullable CallOutcome outcome) throws IOException {
        HttpHeaders headers = outcome == null ? response.getHeaders() : HttpHeaders.copyOf(response.getHeaders());
        if (outcome != null) {
            headers.set(CallOutcome.HEADER, outcome.toHeader());
        }
        return new Rebuilt(response.getStatusCode(), response.getStatusText(), headers, content);
    }

    @Override
    protected ClientHttpResponse refuse(RateLimitException refusal) {
        HttpHeaders headers = new HttpHeaders();
        headers.setAll(SyntheticRefusal.headers(refusal, clock));
        HttpClientErrorException error = HttpClientErrorException.create(
                refusal.getMessage(),
                HttpStatus.TOO_MANY_REQUESTS,
                "Too Many Requests",
                headers,
                SyntheticRefusal.body(refusal),
                UTF_8);
        error.initCause(refusal);
        throw error;
    }

    private record Rebuilt(
            HttpStatusCode getStatusCode, String getStatusText, HttpHeaders getHeaders, InputStream getBody)
            implements ClientHttpResponse {
        @Override
        public void close() {
            try {
                getBody.close();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }

        @Override
        public String toString() {
            return getStatusCode.toString();
        }
    }
}
