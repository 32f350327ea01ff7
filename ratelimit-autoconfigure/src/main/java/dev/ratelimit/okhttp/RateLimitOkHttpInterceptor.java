package dev.ratelimit.okhttp;

import dev.ratelimit.call.CallRequest;
import dev.ratelimit.call.Endpoint;
import dev.ratelimit.call.Engine;
import dev.ratelimit.call.SdkRetries;
import dev.ratelimit.call.Watches;
import java.io.IOException;
import java.net.URI;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import okhttp3.HttpUrl;
import okhttp3.Interceptor;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import okio.Buffer;
import org.jspecify.annotations.Nullable;

/** Paces and retries an OkHttp client's calls. Add this bean as the last application interceptor. */
public final class RateLimitOkHttpInterceptor implements Interceptor {

    private static final long MOST_JSON = 32 * 1024 * 1024;

    private final Engine engine;
    private final SdkRetries sdkRetries = new SdkRetries();

    private volatile Map.@Nullable Entry<HttpUrl, URI> last;

    public RateLimitOkHttpInterceptor(Engine engine) {
        this.engine = engine;
    }

    @Override
    public Response intercept(Chain chain) throws IOException {
        Request request = chain.request();
        URI uri = uriOf(request.url());
        Endpoint endpoint = request.tag(OkHttpCall.class) != null
                ? null
                : engine.endpoints().find(uri);
        if (endpoint == null) {
            return chain.proceed(OkHttpCall.withoutControl(request).build());
        }
        String watch = request.header(Watches.ID);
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
        byte[] bytes = null;
        // Uploads are left to stream.
        if (body != null
                && body.contentType() != null
                && body.contentType().subtype().endsWith("json")
                && !body.isDuplex()
                && body.contentLength() <= MOST_JSON
                && (body.contentLength() >= 0 || !body.isOneShot())) {
            Buffer buffer = new Buffer();
            body.writeTo(buffer);
            bytes = buffer.readByteArray();
        }
        OkHttpCall.Body once = body == null ? null : new OkHttpCall.Body(body, bytes);
        CallRequest neutral = new CallRequest(
                request.method(),
                uri,
                OkHttpCall.view(request.headers()),
                bytes,
                () -> once == null || once.replayable(),
                null,
                chain.call() instanceof okhttp3.internal.connection.RealCall);
        Exception repeated = sdkRetries.repeated(neutral);
        if (repeated != null) {
            throw repeated instanceof IOException io ? io : new IOException(repeated);
        }
        try {
            return new OkHttpCall(engine.call(endpoint, neutral), chain, once, engine.ticker()).runOutsideTimeout();
        } catch (IOException e) {
            sdkRetries.remember(neutral, e);
            throw e;
        }
    }

    /** Converting costs as much as inspecting the request, and most calls go where the last one went. */
    private URI uriOf(HttpUrl url) {
        Map.Entry<HttpUrl, URI> known = last;
        if (known == null || !known.getKey().equals(url)) {
            known = Map.entry(url, url.uri());
            last = known;
        }
        return known.getValue();
    }
}
