package dev.ratelimit.autoconfigure;

import dev.ratelimit.CallOptions;
import dev.ratelimit.CallSpec;
import dev.ratelimit.RateLimits;
import dev.ratelimit.Reply;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitEstimate;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** {@link RateLimits} while the starter is switched off: code runs once, at once. */
final class UnlimitedCalls implements RateLimits {

    @Override
    public <T> T call(
            CallSpec spec,
            Callable<T> call,
            Function<? super T, Reply> onResult,
            Function<Exception, @Nullable Reply> onError)
            throws Exception {
        return call.call();
    }

    @Override
    public WaitEstimate estimate(CallSpec spec) {
        return new WaitEstimate(Duration.ZERO, null, TimeSource.UNKNOWN);
    }

    @Override
    public boolean cancel(CallOptions options) {
        return false;
    }
}
