package dev.ratelimit.okhttp;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.retry.Safety;
import dev.ratelimit.internal.spring.Fields;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import okhttp3.Interceptor;
import okhttp3.OkHttpClient;
import okhttp3.Protocol;
import okhttp3.Request;
import okhttp3.Response;
import okhttp3.ResponseBody;
import okhttp3.internal.connection.RealCall;
import okhttp3.internal.http.CallServerInterceptor;
import okio.AsyncTimeout;
import org.jspecify.annotations.Nullable;

/** All that we use of OkHttp beyond its API. Where that is missing, calls pass through untouched. */
final class OkHttpInternals {

    private static final String RUNNING = "runningAsyncCalls";

    static final boolean AVAILABLE = check();

    private OkHttpInternals() {}

    /** Tries each assumption on a call that ends before it would connect. */
    private static boolean check() {
        try {
            AtomicBoolean watched = new AtomicBoolean();
            OkHttpClient client = new OkHttpClient.Builder()
                    .connectionSpecs(List.of(okhttp3.ConnectionSpec.CLEARTEXT))
                    .addInterceptor(chain -> {
                        watched.set(watch(chain, new WireWatch(Safety.OBSERVED)));
                        return new Response.Builder()
                                .request(chain.request())
                                .protocol(Protocol.HTTP_1_1)
                                .code(204)
                                .message("")
                                .body(ResponseBody.create("", null))
                                .build();
                    })
                    .build();
            okhttp3.Call call =
                    client.newCall(new Request.Builder().url("http://localhost").build());
            call.execute().close();
            RealCall.AsyncCall.class.getMethod("getCallsPerHost");
            return watched.get()
                    && client(call).equals(client)
                    && !timeout(call).exit()
                    && Fields.read(client.dispatcher(), RUNNING) instanceof Deque;
        } catch (IOException | ReflectiveOperationException | RuntimeException | LinkageError changed) {
            return false;
        }
    }

    static boolean knows(okhttp3.Call call) {
        return AVAILABLE && call instanceof RealCall;
    }

    static OkHttpClient client(okhttp3.Call call) {
        return ((RealCall) call).getClient();
    }

    static AsyncTimeout timeout(okhttp3.Call call) {
        return (AsyncTimeout) call.timeout();
    }

    /**
     * Adds a network interceptor to this one call, whose chain has a list of its own. Spring AI and the SDKs take only
     * application interceptors.
     */
    @SuppressWarnings("unchecked") // OkHttp's own list of them.
    static boolean watch(Interceptor.Chain chain, WireWatch watch) {
        if (Fields.read(chain, "interceptors") instanceof ArrayList<?> all
                && all.getLast() instanceof CallServerInterceptor) {
            // An interceptor before ours may come through more than once.
            all.removeIf(WireWatch.class::isInstance);
            ((List<Interceptor>) all).add(all.size() - 1, watch);
            return true;
        }
        return false;
    }

    /** The dispatcher's count of the calls to this one's host; null if this one is not asynchronous. */
    static @Nullable AtomicInteger runningOnHost(okhttp3.Call call) {
        okhttp3.Dispatcher dispatcher = client(call).dispatcher();
        synchronized (dispatcher) {
            // The newest come last.
            for (Object running : ((Deque<?>) requireNonNull(Fields.read(dispatcher, RUNNING))).reversed()) {
                if (running instanceof RealCall.AsyncCall async
                        && async.getCall().equals(call)) {
                    return async.getCallsPerHost();
                }
            }
        }
        return null;
    }
}
