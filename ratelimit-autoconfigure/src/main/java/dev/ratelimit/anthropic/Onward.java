package dev.ratelimit.anthropic;

import com.anthropic.client.okhttp.OkHttpClient;
import com.anthropic.core.http.HttpClient;
import dev.ratelimit.internal.call.Reroute;
import dev.ratelimit.internal.spring.Fields;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;

/** The rest of the SDK's chain. It has no setting for redirects, so a destination's secrets go through a copy of its last link. */
final class Onward {

    /** By its name, since an application may have the SDK without this client. */
    private static final String SDKS_OWN = "com.anthropic.client.okhttp.OkHttpClient";

    private static final String WIRE = "okHttpClient";

    private final HttpClient chain;
    private final Supplier<HttpClient> neverFollowing = SingletonSupplier.of(this::copy);

    Onward(HttpClient chain) {
        this.chain = chain;
    }

    HttpClient to(@Nullable Reroute reroute) {
        return reroute == null || reroute.secrets().isEmpty() ? chain : neverFollowing.get();
    }

    /** It shares the original's connections. */
    private HttpClient copy() {
        Object last = Fields.last(chain, HttpClient.class);
        if (!last.getClass().getName().equals(SDKS_OWN)
                || !(Fields.read(last, WIRE) instanceof okhttp3.OkHttpClient wire)) {
            return chain;
        }
        HttpClient copy = ((OkHttpClient) last).toBuilder().build();
        Fields.write(copy, WIRE, wire.newBuilder().followRedirects(false).build());
        return copy;
    }
}
