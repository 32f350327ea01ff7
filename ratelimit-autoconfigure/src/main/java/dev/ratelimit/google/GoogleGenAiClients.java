package dev.ratelimit.google;

import static java.util.Objects.requireNonNull;

import com.google.auth.oauth2.GoogleCredentials;
import com.google.genai.ApiClient;
import com.google.genai.Client;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.provider.ProviderTypes;
import dev.ratelimit.internal.spring.Fields;
import dev.ratelimit.okhttp.RateLimitOkHttpInterceptor;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import okhttp3.Interceptor;
import okhttp3.OkHttpClient;
import okhttp3.Request;
import okhttp3.Response;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Paces and retries the calls of Google's Gen AI clients. Those that are beans or inside Spring AI's need nothing.
 *
 * <p>The SDK's hook for an HTTP client drops its timeouts and proxy, and puts its retries inside ours. So the client that
 * it has built is extended instead.
 */
public final class GoogleGenAiClients {

    private static final String API_CLIENT = "apiClient";
    private static final String HTTP_CLIENT = "httpClient";
    private static final String RETRY_LOOP = "com.google.genai.RetryInterceptor";
    private static final Logger LOG = LoggerFactory.getLogger(GoogleGenAiClients.class);

    private final Interceptor limiter;

    public GoogleGenAiClients(Engine engine) {
        this.limiter = new RateLimitOkHttpInterceptor(engine, ProviderTypes.builtIn("gemini"));
    }

    /** Covers the client, and returns it. */
    public Client cover(Client client) {
        if (isSupported()
                && Fields.read(client, API_CLIENT) instanceof ApiClient api
                && !api.httpClient().interceptors().contains(limiter)) {
            OkHttpClient.Builder http = api.httpClient().newBuilder();
            int loop = http.interceptors().stream()
                    .map(each -> each.getClass().getName())
                    .toList()
                    .indexOf(RETRY_LOOP);
            if (loop < 0) {
                LOG.warn(
                        "This Google Gen AI client has no retry loop where one is expected: its calls pass through unpaced");
                return client;
            }
            // What the SDK has put after its loop runs for each attempt, so it stays after the limiter.
            http.interceptors().addAll(loop + 1, List.of(GoogleGenAiClients::insideRetries, limiter));
            http.interceptors().add(loop, GoogleGenAiClients::outsideRetries);
            if (Fields.read(api, "credentials") instanceof Optional<?> given
                    && given.orElse(null) instanceof GoogleCredentials credentials) {
                http.addInterceptor(chain -> withFreshToken(chain, credentials));
            }
            new DirectFieldAccessor(api).setPropertyValue(HTTP_CLIENT, http.build());
        }
        return client;
    }

    /** Whether this version of the SDK can be paced. */
    public static boolean isSupported() {
        return ClassUtils.isPresent(RETRY_LOOP, Client.class.getClassLoader())
                && ReflectionUtils.findField(Client.class, API_CLIENT, ApiClient.class) != null
                && ReflectionUtils.findField(ApiClient.class, HTTP_CLIENT, OkHttpClient.class) != null;
    }

    /** Takes what the attempt loop has finished with past the SDK's retry loop, which lets only unchecked exceptions by. */
    private static final class Finished extends RuntimeException {

        private static final long serialVersionUID = 1;

        private final transient @Nullable Response response;

        Finished(@Nullable Response response, @Nullable IOException failure) {
            super(null, failure, false, false);
            this.response = response;
        }
    }

    private static Response insideRetries(Interceptor.Chain chain) throws IOException {
        Response response;
        try {
            response = chain.proceed(chain.request());
        } catch (IOException e) {
            if (chain.call().isCanceled()
                    || CallOutcome.from(e)
                            .filter(outcome -> !outcome.clientMayRetry())
                            .isPresent()) {
                throw new Finished(null, e);
            }
            throw e;
        }
        CallOutcome outcome = response.isSuccessful()
                ? null
                : CallOutcome.fromHeader(response.header(CallOutcome.HEADER)).orElse(null);
        if (outcome == null) {
            return response;
        }
        // The SDK's exceptions keep the status's reason, and no header.
        Response told = response.newBuilder()
                .message(response.message() + "; " + CallOutcome.HEADER + ": " + outcome.toHeader())
                .build();
        if (outcome.clientMayRetry()) {
            return told;
        }
        throw new Finished(told, null);
    }

    private static Response outsideRetries(Interceptor.Chain chain) throws IOException {
        try {
            return chain.proceed(chain.request());
        } catch (Finished finished) {
            if (finished.response == null) {
                throw (IOException) requireNonNull(finished.getCause());
            }
            return finished.response;
        }
    }

    /** The SDK renews Vertex's token for its models' calls, but not for those of its other clients. */
    private static Response withFreshToken(Interceptor.Chain chain, GoogleCredentials credentials) throws IOException {
        Request request = chain.request();
        if (request.header("x-goog-api-key") != null) {
            return chain.proceed(request);
        }
        credentials.refreshIfExpired();
        return chain.proceed(request.newBuilder()
                .header(
                        "Authorization",
                        "Bearer " + requireNonNull(credentials.getAccessToken()).getTokenValue())
                .build());
    }
}
