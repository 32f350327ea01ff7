package dev.ratelimit.okhttp;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.call.Attempt;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.internal.call.Call;
import dev.ratelimit.internal.call.ControlHeaders;
import dev.ratelimit.internal.call.Reroute;
import dev.ratelimit.internal.call.SdkRetries;
import dev.ratelimit.internal.call.SyntheticRefusal;
import dev.ratelimit.internal.provider.HeaderView;
import java.io.IOException;
import java.io.InputStream;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiConsumer;
import okhttp3.CookieJar;
import okhttp3.Headers;
import okhttp3.Interceptor;
import okhttp3.MediaType;
import okhttp3.OkHttpClient;
import okhttp3.Protocol;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import okhttp3.ResponseBody;
import okio.AsyncTimeout;
import okio.Okio;
import org.jspecify.annotations.Nullable;

/** One OkHttp request in the attempt loop. */
final class OkHttpCall extends BlockingCall<Response> {

    /** OkHttp tells nobody when a call is cancelled. */
    private static final long CANCEL_CHECK_NANOS = 200_000_000;

    /** After a wait this long, a token that was attached before it is fetched again. */
    private static final double TOKEN_SECONDS = 1;

    private final Interceptor.Chain chain;
    private final Interceptor self;
    private final OkHttpClient client;
    private final double arrivedAt;
    private final @Nullable RequestBody body;
    private final @Nullable DispatcherPlace place;
    private final WireWatch watch;
    private final boolean sdk;
    private final Ticker ticker;
    private volatile boolean awaited;
    private long sentAt = System.nanoTime();
    private boolean waiting;

    private volatile okhttp3.@Nullable Call rerouted;

    /** With {@code sdk}, the request comes from a library that has a retry policy. */
    OkHttpCall(
            Call call,
            Interceptor.Chain chain,
            Interceptor self,
            @Nullable RequestBody body,
            @Nullable DispatcherPlace place,
            boolean sdk,
            Ticker ticker) {
        super(call);
        this.place = place;
        this.sdk = sdk;
        this.watch = new WireWatch(call.safety());
        OkHttpInternals.watch(chain, watch);
        this.self = self;
        this.client = OkHttpInternals.client(chain.call());
        this.arrivedAt = ticker.now();
        this.chain = chain;
        this.body = body;
        this.ticker = ticker;
    }

    Response runOutsideTimeout() throws IOException {
        try {
            return run();
        } finally {
            waiting(false);
            if (place != null) {
                place.takeBack();
            }
        }
    }

    @Override
    public boolean retriesByItself() {
        return sdk;
    }

    @Override
    protected void waitForTurn() throws IOException {
        if (chain.call().isCanceled()) {
            throw new IOException("Canceled");
        }
        waiting(true);
        if (place != null) {
            place.leave(call().priority());
        }
        LockSupport.parkNanos(this, CANCEL_CHECK_NANOS);
    }

    /** While a call waits, its timeout stands still . */
    private void waiting(boolean now) {
        if (now == waiting) {
            return;
        }
        waiting = now;
        AsyncTimeout timeout = OkHttpInternals.timeout(chain.call());
        timeout.exit();
        if (!now) {
            timeout.enter();
            sentAt = System.nanoTime();
        }
    }

    @Override
    protected Response exchange(Attempt attempt) throws IOException {
        waiting(false);
        if (chain.call().isCanceled()) {
            throw new IOException("Canceled");
        }
        rerouted = null;
        if (place == null) {
            return exchange(attempt, attempt.reroute());
        }
        place.takeBack();
        Response response = exchange(attempt, attempt.reroute());
        // Without us, the dispatcher would be done with the call now that its response has begun.
        place.leave(call().priority());
        attempt.leaveConnection();
        return response;
    }

    private Response exchange(Attempt attempt, @Nullable Reroute reroute) throws IOException {
        if (reroute != null) {
            return watch.follow(attempt, true, () -> elsewhere(reroute));
        }
        Request current =
                ticker.now() - arrivedAt < TOKEN_SECONDS ? chain.request() : EarlierInterceptors.refreshed(chain, self);
        Request request = withoutControl(current)
                .tag(OkHttpCall.class, this)
                .method(current.method(), body)
                .build();
        return watch.follow(attempt, client.interceptors().getLast().equals(self), () -> chain.proceed(request));
    }

    /** Past the client's other interceptors, which would add the original's credentials or strip the alternative's. */
    private Response elsewhere(Reroute reroute) throws IOException {
        OkHttpClient.Builder bare =
                client.newBuilder().authenticator(okhttp3.Authenticator.NONE).cookieJar(CookieJar.NO_COOKIES);
        bare.interceptors().clear();
        bare.networkInterceptors().clear();
        bare.addNetworkInterceptor(hop -> hop.proceed(withoutSecretsElsewhere(hop, reroute)));
        bare.addNetworkInterceptor(watch);
        Request.Builder request = new Request.Builder()
                .url(reroute.uri().toString())
                .post(RequestBody.create(reroute.body(), requireNonNull(body).contentType()));
        reroute.headers().forEach((name, values) -> values.forEach(value -> request.addHeader(name, value)));
        okhttp3.Call other = bare.build().newCall(request.build());

        rerouted = other;
        awaited = true;
        try {
            follow(other);
            return other.execute();

        } finally {
            awaited = false;
        }
    }

    /** OkHttp drops only {@code Authorization} when it is redirected to another origin, and a key may be in any header. */
    private static Request withoutSecretsElsewhere(Interceptor.Chain hop, Reroute reroute) {
        Request.Builder request = hop.request().newBuilder();
        if (!Objects.equals(
                hop.request().url().resolve("/"), hop.call().request().url().resolve("/"))) {
            reroute.secrets().forEach(request::removeHeader);
        }
        return request.build();
    }

    /** Passes a cancellation on to the alternative's call, until that has answered. */
    private void follow(okhttp3.Call other) {
        if (chain.call().isCanceled()) {
            other.cancel();
        } else if (awaited) {
            ticker.schedule(CANCEL_CHECK_NANOS / 1e9, () -> follow(other));
        }
    }

    /** OkHttp's own call timeout cancels too, and that is a failure. */
    @Override
    protected boolean callerLeft(Throwable failure) {
        return super.callerLeft(failure) || (chain.call().isCanceled() && System.nanoTime() - sentAt < timeoutNanos());
    }

    private long timeoutNanos() {
        long nanos = chain.call().timeout().timeoutNanos();
        // The timeout began a moment before the request did.
        return nanos == 0 ? Long.MAX_VALUE : nanos - nanos / 20;
    }

    static Request.Builder withoutControl(Request request) {
        Request.Builder builder = request.newBuilder();
        for (int i = 0; i < request.headers().size(); i++) {
            if (ControlHeaders.isControl(request.headers().name(i))) {
                builder.removeHeader(request.headers().name(i));
            }
        }
        return builder;
    }

    static HeaderView view(Headers headers) {
        return new HeaderView() {
            @Override
            public @Nullable String first(String name) {
                return headers.get(name);
            }

            @Override
            public void forEach(BiConsumer<String, String> action) {
                for (int i = 0; i < headers.size(); i++) {
                    action.accept(headers.name(i), headers.value(i));
                }
            }
        };
    }

    /** OkHttp repeats a request after a challenge or a 408, and those count as attempts. */
    @Override
    protected int requests(Response response) {
        int count = 1;
        for (Response prior = response.priorResponse(); prior != null; prior = prior.priorResponse()) {
            count += prior.isRedirect() ? 0 : 1;
        }
        return count;
    }

    @Override
    protected int status(Response response) {
        return response.code();
    }

    @Override
    protected HeaderView headers(Response response) {
        return view(response.headers());
    }

    @Override
    protected InputStream body(Response response) {
        return requireNonNull(response.body()).byteStream();
    }

    @Override
    protected void close(Response response) {
        response.close();
    }

    /** The next attempt cannot start on the same call until this response is closed. */
    @Override
    protected void discard(InputStream unfinished) throws IOException {
        unfinished.close();
    }

    @Override
    protected void abort(Response response, InputStream content) {
        requireNonNullElse(rerouted, chain.call()).cancel();
    }

    @Override
    protected Response rebuild(Response response, InputStream content, @Nullable CallOutcome outcome) {
        ResponseBody original = requireNonNull(response.body());
        Response.Builder rebuilt = response.newBuilder()
                .body(ResponseBody.create(
                        Okio.buffer(Okio.source(content)), original.contentType(), original.contentLength()));
        if (outcome != null) {
            rebuilt.header(CallOutcome.HEADER, outcome.toHeader());
        }
        return (outcome == null || outcome.clientMayRetry() ? rebuilt : lastWord(rebuilt)).build();
    }

    @Override
    protected Response refuse(RateLimitException refusal) {
        return lastWord(new Response.Builder()
                        .request(chain.request())
                        .protocol(Protocol.HTTP_1_1)
                        .code(SyntheticRefusal.STATUS)
                        .message("Too Many Requests")
                        .headers(Headers.of(SyntheticRefusal.headers(refusal, ticker.clock())))
                        .body(ResponseBody.create(SyntheticRefusal.body(refusal), MediaType.get("application/json"))))
                .build();
    }

    private Response.Builder lastWord(Response.Builder response) {
        return SdkRetries.isSdk(view(chain.request().headers()))
                ? response.header(SdkRetries.SHOULD_RETRY, "false")
                : response;
    }
}
