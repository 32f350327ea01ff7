package dev.ratelimit.okhttp;

import dev.ratelimit.internal.call.BodyCopy;
import dev.ratelimit.internal.call.CallContext;
import dev.ratelimit.internal.call.CallRequest;
import dev.ratelimit.internal.call.Endpoint;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.SdkRetries;
import dev.ratelimit.internal.call.Watches;
import dev.ratelimit.internal.provider.HeaderView;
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
        if (body == null || !isJson(body)) {
            return pace(chain, endpoint, uri, body, null);
        }
        BodyCopy copy = new BodyCopy(body.contentLength(), engine.observes(endpoint));
        try {
            if (body.isOneShot() && (body.contentLength() < 0 || !copy.isWhole())) {
                return pace(chain, endpoint, uri, body, null);
            }
            try (BufferedSink sink = Okio.buffer(Okio.sink(copy))) {
                body.writeTo(sink);
            }
            ByteBuffer bytes = copy.bytes();
            return pace(
                    chain,
                    endpoint,
                    uri,
                    body.isOneShot()
                            ? RequestBody.create(
                                    bytes.array(), body.contentType(), bytes.arrayOffset(), bytes.remaining())
                            : body,
                    copy);
        } finally {
            copy.release();
        }
    }

    private Response pace(Chain chain, Endpoint endpoint, URI uri, @Nullable RequestBody body, @Nullable BodyCopy copy)
            throws IOException {
        HeaderView headers = OkHttpCall.view(chain.request().headers());
        DispatcherPlace place = DispatcherPlace.of(chain.call());
        CallRequest neutral = new CallRequest(
                chain.request().method(),
                uri,
                headers,
                copy == null ? null : copy.bytes(),
                copy != null && copy.isWhole(),
                () -> body == null || !body.isOneShot(),
                null,
                true,
                place == null ? null : place.pool());
        Exception repeated = sdkRetries.repeated(neutral);
        if (repeated != null) {
            throw repeated instanceof IOException io ? io : new IOException(repeated);
        }
        try {
            return new OkHttpCall(
                            engine.call(endpoint, neutral),
                            chain,
                            this,
                            body,
                            place,
                            everyHost != null || SdkRetries.isSdk(headers),
                            engine.ticker())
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

    /** Any other body is an upload, which is left to stream. */
    private static boolean isJson(RequestBody body) {
        return body.contentType() != null && body.contentType().subtype().endsWith("json") && !body.isDuplex();
    }
}
