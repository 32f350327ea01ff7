package dev.ratelimit.okhttp;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.admission.Ticker;
import dev.ratelimit.call.BlockingCall;
import dev.ratelimit.call.Call;
import dev.ratelimit.call.ControlHeaders;
import dev.ratelimit.call.Reroute;
import dev.ratelimit.call.SdkRetries;
import dev.ratelimit.call.SyntheticRefusal;
import dev.ratelimit.provider.HeaderView;
import java.io.IOException;
import java.io.InputStream;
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

    /** An interceptor waits on a thread; past this many of a dispatcher's, further calls queue in OkHttp instead. */
    private static final int MOST_DISPATCHED = 4096;
    /** OkHttp tells nobody when a call is cancelled. */
    private static final long CANCEL_CHECK_NANOS = 200_000_000;

    /** OkHttp's own bound on the follow-ups of one call. */
    private static final int MOST_ROUNDS = 20;

    /** After a wait this long, a token that was attached before it is fetched again. */
    private static final double TOKEN_SECONDS = 1;

    private final Interceptor.Chain chain;
    private final Interceptor self;
    private final OkHttpClient client;
    private final double arrivedAt;
    private int challenged;
    private final @Nullable CountedBody body;
    private final Ticker ticker;
    private volatile boolean awaited;
    private long sentAt = System.nanoTime();
    private boolean waiting;
    private boolean widened;
    private volatile okhttp3.@Nullable Call rerouted;

    OkHttpCall(Call call, Interceptor.Chain chain, Interceptor self, @Nullable CountedBody body, Ticker ticker) {
        super(call);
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
        }
    }

    @Override
    protected void waitForTurn() throws IOException {
        if (chain.call().isCanceled()) {
            throw new IOException("Canceled");
        }
        waiting(true);
        LockSupport.parkNanos(this, CANCEL_CHECK_NANOS);
    }

    /** While a call waits, its timeout stands still and it takes no place of an SDK's dispatcher. */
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
        // An SDK's dispatcher serves that provider alone. Any other may carry the application's other traffic.
        if (OkHttpInternals.onDispatcher()
                && SdkRetries.isSdk(view(chain.request().headers()))
                && (now || widened)) {
            okhttp3.Dispatcher dispatcher = client.dispatcher();
            synchronized (OkHttpCall.class) {
                widened = now
                        && (dispatcher.getMaxRequests() < MOST_DISPATCHED || call().priority() == Priority.INTERACTIVE)
                        && dispatcher.getMaxRequestsPerHost() >= dispatcher.getMaxRequests()
                        && dispatcher.getMaxRequestsPerHost() < Integer.MAX_VALUE;
                int change = !now ? -1 : widened ? 1 : 0;
                dispatcher.setMaxRequests(Math.max(1, dispatcher.getMaxRequests() + change));
                dispatcher.setMaxRequestsPerHost(Math.max(1, dispatcher.getMaxRequestsPerHost() + change));
            }
        }
    }

    @Override
    protected Response exchange(@Nullable Reroute reroute) throws IOException {
        waiting(false);
        if (chain.call().isCanceled()) {
            throw new IOException("Canceled");
        }
        rerouted = null;
        if (reroute != null) {
            return elsewhere(reroute);
        }
        Request current =
                ticker.now() - arrivedAt < TOKEN_SECONDS ? chain.request() : EarlierInterceptors.refreshed(chain, self);
        Request request = withoutControl(current)
                .tag(OkHttpCall.class, this)
                .method(current.method(), body)
                .build();
        if (body == null) {
            return chain.proceed(request);
        }
        // On a route that we do not know, OkHttp recovers as it sees fit.
        int writes = call().safety().leavesRecoveryToClient() ? Integer.MAX_VALUE : 1;
        for (int round = 1; ; round++) {
            try {
                body.allow(chain.call(), writes);
                Response response = chain.proceed(request);
                if (round == MOST_ROUNDS || writes > MOST_ROUNDS || !body.replayable() || !followsUp(response.code())) {
                    return response;
                }
                response.close();
                writes++;
            } catch (CountedBody.StaleConnection e) {
                if (round == MOST_ROUNDS) {
                    throw e;
                }
            }
        }
    }

    /** Whether OkHttp answers this status with another request, if it may write the body again. Nothing was carried out. */
    private boolean followsUp(int status) {
        boolean first = status != challenged;
        challenged = status;
        return switch (status) {
            case 307, 308 -> client.followRedirects();
            case 401 -> first && !client.authenticator().equals(okhttp3.Authenticator.NONE);
            case 407 -> first && !client.proxyAuthenticator().equals(okhttp3.Authenticator.NONE);
            case 421 -> first;
            default -> false;
        };
    }

    /** Past the client's other interceptors, which would add the original's credentials or strip the alternative's. */
    private Response elsewhere(Reroute reroute) throws IOException {
        OkHttpClient.Builder bare =
                client.newBuilder().authenticator(okhttp3.Authenticator.NONE).cookieJar(CookieJar.NO_COOKIES);
        bare.interceptors().clear();
        bare.networkInterceptors().clear();
        CountedBody once = new CountedBody(
                RequestBody.create(reroute.body(), requireNonNull(body).contentType()), null);
        Request.Builder request =
                new Request.Builder().url(reroute.uri().toString()).post(once);
        reroute.headers().forEach((name, values) -> values.forEach(value -> request.addHeader(name, value)));
        okhttp3.Call other = bare.build().newCall(request.build());
        once.allow(other, 1);
        rerouted = other;
        awaited = true;
        try {
            follow(other);
            return other.execute();
        } catch (CountedBody.StaleConnection e) {
            // Each try takes one closed connection out of the pool.
            return elsewhere(reroute);
        } finally {
            awaited = false;
        }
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

    /** OkHttp repeats a request that has no body after some errors, out of an interceptor's reach. */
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
