package dev.ratelimit.okhttp;

import dev.ratelimit.call.CallContext;
import dev.ratelimit.call.CallRequest;
import dev.ratelimit.call.Endpoint;
import dev.ratelimit.call.Engine;
import dev.ratelimit.call.ExactBytes;
import dev.ratelimit.call.SdkRetries;
import dev.ratelimit.call.Watches;
import dev.ratelimit.provider.ProviderType;
import java.io.IOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.concurrent.locks.LockSupport;
import okhttp3.Interceptor;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import okio.BufferedSink;
import okio.Okio;
import org.jspecify.annotations.Nullable;

/** Paces and retries an OkHttp client's calls. Add this bean as the last application interceptor. */
public final class RateLimitOkHttpInterceptor implements Interceptor {

    /** Reading a body takes two copies for a moment, so one that is large for the heap is sent unread. */
    private static final long MOST_JSON =
            Math.min(CallRequest.MOST_JSON_BYTES, Runtime.getRuntime().maxMemory() / 16);

    private final Engine engine;
    private final SdkRetries sdkRetries;
    private final @Nullable ProviderType everyHost;

    public RateLimitOkHttpInterceptor(Engine engine) {
        this(engine, null);
    }

    /** For one provider's SDK, which is covered whatever base URL it was given. */
    public RateLimitOkHttpInterceptor(Engine engine, @Nullable ProviderType everyHost) {
        this.engine = engine;
        this.everyHost = everyHost;
        this.sdkRetries = new SdkRetries(engine.ticker());
    }

    @Override
    public Response intercept(Chain chain) throws IOException {
        Request request = chain.request();
        URI uri = request.url().uri();
        Endpoint endpoint = request.tag(OkHttpCall.class) != null || !OkHttpInternals.knows(chain.call())
                ? null
                : everyHost != null
                        ? engine.endpoints().findOrCover(uri, everyHost)
                        : engine.find(uri, OkHttpCall.view(request.headers()));
        if (endpoint == null) {
            return chain.proceed(OkHttpCall.withoutControl(request).build());
        }
        String watch = request.header(Watches.ID) != null
                ? request.header(Watches.ID)
                : CallContext.current().watch();
        if (watch != null) {
            Thread waiter = Thread.currentThread();
            engine.watches().bind(watch, () -> {
                chain.call().cancel();
                LockSupport.unpark(waiter);
            });
            if (chain.call().isCanceled()) {
                throw new IOException("Canceled");
            }
        }
        RequestBody body = request.body();
        byte[] bytes = json(body);
        CountedBody once = body == null ? null : new CountedBody(body, body.isOneShot() ? bytes : null);
        CallRequest neutral = new CallRequest(
                request.method(),
                uri,
                OkHttpCall.view(request.headers()),
                bytes == null ? null : ByteBuffer.wrap(bytes),
                () -> once == null || once.replayable(),
                null,
                true,
                null);
        Exception repeated = sdkRetries.repeated(neutral);
        if (repeated != null) {
            throw repeated instanceof IOException io ? io : new IOException(repeated);
        }
        try {
            return new OkHttpCall(engine.call(endpoint, neutral), chain, this, once, engine.ticker())
                    .runOutsideTimeout();
        } catch (IOException e) {
            sdkRetries.remember(neutral, e);
            throw e;
        }
    }

    /** Whether this version of OkHttp can be paced. */
    public static boolean isSupported() {
        return OkHttpInternals.AVAILABLE;
    }

    /** Null for an upload, which is left to stream. */
    private static byte @Nullable [] json(@Nullable RequestBody body) throws IOException {
        if (body == null
                || body.contentType() == null
                || !body.contentType().subtype().endsWith("json")
                || body.isDuplex()
                || body.contentLength() > MOST_JSON
                || (body.contentLength() < 0 && body.isOneShot())) {
            return null;
        }
        ExactBytes bytes = new ExactBytes(body.contentLength());
        try (BufferedSink sink = Okio.buffer(Okio.sink(bytes))) {
            body.writeTo(sink);
        }
        return bytes.array();
    }
}
