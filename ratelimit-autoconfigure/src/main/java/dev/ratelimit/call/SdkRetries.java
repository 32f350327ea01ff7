package dev.ratelimit.call;

import dev.ratelimit.provider.HeaderView;
import java.io.IOException;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the OpenAI and Anthropic SDKs from repeating what the attempt loop has finished with. A response tells
 * them so in a header. After an I/O error there is no response, so their next pass gets the same error, unsent.
 */
public final class SdkRetries {

    public static final String SHOULD_RETRY = "x-should-retry";

    private static final String PASS = "x-stainless-retry-count";
    private static final int REMEMBERED = 256;

    private final Map<Integer, Exception> failures = new LinkedHashMap<>();

    public static boolean isSdk(HeaderView request) {
        return request.first(PASS) != null || request.first("x-stainless-lang") != null;
    }

    /** The failure to repeat, if this request is an SDK's own retry. */
    public synchronized @Nullable Exception repeated(CallRequest request) {
        String pass = request.headers().first(PASS);
        if (pass == null || pass.equals("0")) {
            return null;
        }
        return failures.getOrDefault(
                fingerprint(request), new IOException("The request failed and was not sent again"));
    }

    public synchronized void remember(CallRequest request, Exception failure) {
        failures.put(fingerprint(request), failure);
        if (failures.size() > REMEMBERED) {
            failures.remove(failures.keySet().iterator().next());
        }
    }

    private static int fingerprint(CallRequest request) {
        return 31 * request.uri().hashCode() + Arrays.hashCode(request.body());
    }
}
