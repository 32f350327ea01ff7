package dev.ratelimit;

import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The starter's programmatic face, available as a bean. */
public interface RateLimits {

    /**
     * Runs any call under a scope's budget, on this thread, and repeats it when that is safe.
     *
     * @param onResult says what a returned value means
     * @param onError says what an exception means; null if it is no answer of the provider's
     * @return the last attempt's value
     * @throws RateLimitException if the call was never run
     * @throws Exception the last attempt's own
     */
    <T> T call(
            CallSpec spec,
            Callable<T> call,
            Function<? super T, Reply> onResult,
            Function<Exception, @Nullable Reply> onError)
            throws Exception;

    /** Says, without sending, how long such a call would wait. With no key or account, it takes the one that was used last. */
    WaitEstimate estimate(CallSpec spec);

    /** What a tenant has used and has left of each of its caps. That may take a round trip to Redis, or to its plan. */
    default CompletableFuture<List<Allowance>> allowances(String tenant) {
        return CompletableFuture.completedFuture(List.of());
    }

    /** The same for the caps on the whole application, under {@code ratelimit.limits}. */
    default CompletableFuture<List<Allowance>> allowances() {
        return CompletableFuture.completedFuture(List.of());
    }

    /** Ends the waiting call that has these options' key and tenant; false if there is none. */
    boolean cancel(CallOptions options);
}
