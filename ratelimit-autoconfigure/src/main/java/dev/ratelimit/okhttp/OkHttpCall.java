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
import okhttp3.Dispatcher;
import okhttp3.Headers;
import okhttp3.Interceptor;
import okhttp3.MediaType;
import okhttp3.OkHttpClient;
import okhttp3.Protocol;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import okhttp3.ResponseBody;
import okhttp3.internal.connection.RealCall;
import okio.AsyncTimeout;
import okio.BufferedSink;
import okio.Okio;
import org.jspecify.annotations.Nullable;

/** One OkHttp request in the attempt loop. */
final class OkHttpCall extends BlockingCall<Response> {

    /** An interceptor waits on a thread; past this many of a dispatcher's, further calls queue in OkHttp instead. */
    private static final int MOST_DISPATCHED = 4096;
    /** OkHttp tells nobody when a call is cancelled. */
    private static final long CANCEL_CHECK_NANOS = 200_000_000;

    private final Interceptor.Chain chain;
    private final @Nullable Body body;
    private final Ticker ticker;
    private volatile boolean awaited;
    private long sentAt = System.nanoTime();
    private boolean waiting;
    private boolean widened;
    private volatile okhttp3.@Nullable Call rerouted;

    OkHttpCall(Call call, Interceptor.Chain chain, @Nullable Body body, Ticker ticker) {
        super(call);
        this.chain = chain;
        this.body = body;
        this.ticker = ticker;
    }

    /** Claims to be one-shot, which stops OkHttp from repeating a request that may have arrived. */
    static final class Body extends RequestBody {
        private final RequestBody original;
        private final byte @Nullable [] bytes;
        private boolean oneShot = true;
        private volatile boolean written;

        Body(RequestBody original, byte @Nullable [] bytes) {
            this.original = original;
            this.bytes = bytes;
        }

        boolean replayable() {
            return bytes != null || !written || !original.isOneShot();
        }

        @Override
        public @Nullable MediaType contentType() {
            return original.contentType();
        }

        @Override
        public long contentLength() throws IOException {
            return original.contentLength();
        }

        @Override
        public boolean isOneShot() {
            return oneShot;
        }

        @Override
        public boolean isDuplex() {
            return original.isDuplex();
        }

        @Override
        public void writeTo(BufferedSink sink) throws IOException {
            written = true;
            if (bytes != null) {
                sink.write(bytes);
            } else {
                original.writeTo(sink);
            }
        }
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

    /** While a call waits, its timeout stands still and it does not count against the dispatcher's limits. */
    private void waiting(boolean now) {
        if (now == waiting) {
            return;
        }
        waiting = now;
        if (chain.call().timeout() instanceof AsyncTimeout timeout) {
            timeout.exit();
            if (!now) {
                timeout.enter();
                sentAt = System.nanoTime();
            }
        }
        if (chain.call() instanceof RealCall real && (now || widened)) {
            Dispatcher dispatcher = real.getClient().dispatcher();
            synchronized (OkHttpCall.class) {
                widened = now
                        && (dispatcher.getMaxRequests() < MOST_DISPATCHED || priority() == Priority.INTERACTIVE)
                        && dispatcher.getMaxRequestsPerHost() < Integer.MAX_VALUE
                        && dispatcher.getMaxRequests() < Integer.MAX_VALUE;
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
        Request request = withoutControl(chain.request())
                .tag(OkHttpCall.class, this)
                .method(chain.request().method(), body)
                .build();
        Response response = chain.proceed(request);
        if (body != null
                && body.replayable()
                && keepsBody(response.code())
                && chain.call() instanceof RealCall real
                && real.getClient().followRedirects()) {

            response.close();
            body.oneShot = false;
            return chain.proceed(request);
        }
        return response;
    }

    /** Past the client's other interceptors, which would add the original's credentials or strip the alternative's. */
    private Response elsewhere(Reroute reroute) throws IOException {
        OkHttpClient.Builder client = ((RealCall) chain.call())
                .getClient()
                .newBuilder()
                .authenticator(okhttp3.Authenticator.NONE)
                .cookieJar(CookieJar.NO_COOKIES);
        client.interceptors().clear();
        client.networkInterceptors().clear();
        Request.Builder request = new Request.Builder()
                .url(reroute.uri().toString())
                .post(new Body(
                        RequestBody.create(reroute.body(), requireNonNull(body).contentType()), null));
        reroute.headers().forEach((name, values) -> values.forEach(value -> request.addHeader(name, value)));
        okhttp3.Call other = client.build().newCall(request.build());
        rerouted = other;
        awaited = true;
        try {
            follow(other);
            return other.execute();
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
        return (outcome == null ? rebuilt : lastWord(rebuilt.header(CallOutcome.HEADER, outcome.toHeader()))).build();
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
