package dev.ratelimit.okhttp;

import dev.ratelimit.internal.provider.Credentials;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import okhttp3.Headers;
import okhttp3.Interceptor;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import org.jspecify.annotations.Nullable;

/** Gets a fresh credential from the interceptors before ours, which attached theirs before the call had to wait. */
final class EarlierInterceptors {

    private EarlierInterceptors() {}

    /** The chain's request, with the headers that those interceptors give it now. To them it is a cancelled call. */
    static Request refreshed(Interceptor.Chain chain, Interceptor self) {
        Request original = chain.call().request();
        Request seen = chain.request();
        OkHttpClient.Builder client =
                OkHttpInternals.client(chain.call()).newBuilder().eventListener(okhttp3.EventListener.NONE);
        List<Interceptor> interceptors = client.interceptors();
        int position = interceptors.indexOf(self);
        if (position < 1
                || (original.body() != null && original.body().isOneShot())
                || Credentials.KEY_HEADERS.stream()
                        .allMatch(name -> Objects.equals(original.header(name), seen.header(name)))) {
            return seen;
        }
        AtomicReference<@Nullable Headers> fresh = new AtomicReference<>();
        interceptors.subList(position, interceptors.size()).clear();
        interceptors.add(rest -> {
            // An interceptor's own request, as for a token, is not the one that we are after.
            if (!rest.request().url().equals(seen.url())) {
                return rest.proceed(rest.request());
            }
            fresh.set(rest.request().headers());
            rest.call().cancel();
            throw new IOException("Canceled");
        });
        try {
            client.build().newCall(original).execute().close();
            return seen;
        } catch (IOException expected) {
            Headers headers = fresh.get();
            return headers == null ? seen : seen.newBuilder().headers(headers).build();
        }
    }
}
