package dev.ratelimit.internal.call;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.provider.HeaderView;
import java.util.LinkedHashMap;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the OpenAI and Anthropic SDKs from repeating what the attempt loop has finished with. A response tells them so
 * in a header. After an I/O error there is no response, so their next pass gets the same error, unsent. Every other
 * repeat of theirs, such as one with a fresh token, goes through as a call of its own.
 */
public final class SdkRetries {

    public static final String SHOULD_RETRY = "x-should-retry";

    private static final String PASS = "x-stainless-retry-count";

    /** More than can fail within one backoff of the SDKs on a thread each. */
    private static final int REMEMBERED = 4096;

    /** The SDKs come back within eight seconds. */
    private static final double KEEP_SECONDS = 60;

    private record Failure(Exception error, double at) {}

    private final SequencedMap<Integer, Failure> failures = new LinkedHashMap<>();
    private final Ticker ticker;

    public SdkRetries(Ticker ticker) {
        this.ticker = ticker;
    }

    public static boolean isSdk(HeaderView request) {
        return request.first(PASS) != null || request.first("x-stainless-lang") != null;
    }

    /** The failure to repeat, if this request is an SDK's own retry of it. */
    public @Nullable Exception repeated(CallRequest request) {
        String pass = request.headers().first(PASS);
        if (pass == null || pass.equals("0")) {
            return null;
        }
        int fingerprint = request.fingerprint();
        synchronized (this) {
            Failure failure = failures.get(fingerprint);
            return failure != null && ticker.now() - failure.at < KEEP_SECONDS ? failure.error : null;
        }
    }

    public void remember(CallRequest request, Exception error) {
        if (CallOutcome.from(error).filter(outcome -> !outcome.clientMayRetry()).isEmpty()) {
            return;
        }
        int fingerprint = request.fingerprint();
        synchronized (this) {
            failures.putLast(fingerprint, new Failure(error, ticker.now()));
            if (failures.size() > REMEMBERED) {
                failures.pollFirstEntry();
            }
        }
    }
}
