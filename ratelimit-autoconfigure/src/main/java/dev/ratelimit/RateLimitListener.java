package dev.ratelimit;

import java.math.BigDecimal;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** Declare one as a bean to follow calls. It may run on an event loop, so it must not block. */
public interface RateLimitListener {

    /** A call starts to wait, for its first attempt or for a retry. */
    default void onWait(Wait wait) {}

    /**
     * A call ended.
     *
     * @param key the call's key, if it has one
     */
    default void onOutcome(CallOutcome outcome, @Nullable String key) {}

    /** Once for each call that was sent, when it has ended. */
    default void onUsage(Usage usage) {}

    /**
     * What a call has used.
     *
     * @param tenant the call's tenant, if it has one
     * @param key the call's key, if it has one
     * @param inputTokens not counting the cached ones
     * @param estimated whether the tokens were worked out from the text that passed, since the provider did not report them
     * @param cost exact, by {@code ratelimit.prices}; absent if the model has no price
     */
    record Usage(
            @Nullable String tenant,
            Scope scope,
            @Nullable String key,
            long inputTokens,
            long cachedTokens,
            long outputTokens,
            boolean estimated,
            @Nullable BigDecimal cost) {

        public long tokens() {
            return inputTokens + cachedTokens + outputTokens;
        }
    }

    /**
     * A wait, as it stands.
     *
     * @param key the call's key, if it has one
     * @param availableAt when it is expected to go; present only when the provider's own figures give that
     * @param tenant the call's tenant, if it has one
     * @param expected the rest of the wait, behind the calls that are ahead, and where that figure comes from
     */
    record Wait(
            Scope scope,
            Priority priority,
            @Nullable String key,
            WaitCause cause,
            @Nullable Instant availableAt,
            @Nullable String tenant,
            WaitEstimate expected) {}
}
