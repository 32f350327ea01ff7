package dev.ratelimit.okhttp;

import java.util.List;
import okhttp3.Connection;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import okhttp3.internal.connection.RealCall;
import okio.AsyncTimeout;
import org.jspecify.annotations.Nullable;

/** All that we use of OkHttp beyond its API. Where that is missing, calls pass through untouched. */
final class OkHttpInternals {

    static final boolean AVAILABLE = check();

    private OkHttpInternals() {}

    private static boolean check() {
        try {
            OkHttpClient client = new OkHttpClient.Builder()
                    .connectionSpecs(List.of(okhttp3.ConnectionSpec.CLEARTEXT))
                    .build();
            okhttp3.Call call =
                    client.newCall(new Request.Builder().url("http://localhost").build());
            return client(call).equals(client)
                    && connection(call) == null
                    && !timeout(call).exit();
        } catch (RuntimeException | LinkageError changed) {
            return false;
        }
    }

    static boolean knows(okhttp3.Call call) {
        return AVAILABLE && call instanceof RealCall;
    }

    static OkHttpClient client(okhttp3.Call call) {
        return ((RealCall) call).getClient();
    }

    /** The connection that the call is using just now. */
    static @Nullable Connection connection(okhttp3.Call call) {
        return ((RealCall) call).getConnection();
    }

    static AsyncTimeout timeout(okhttp3.Call call) {
        return (AsyncTimeout) call.timeout();
    }

    /** OkHttp names a dispatcher's thread for the call that it runs. */
    static boolean onDispatcher() {
        return Thread.currentThread().getName().startsWith("OkHttp ");
    }
}
