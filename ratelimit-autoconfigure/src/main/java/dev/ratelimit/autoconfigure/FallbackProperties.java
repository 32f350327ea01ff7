package dev.ratelimit.autoconfigure;

import dev.ratelimit.CallOutcome;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.boot.convert.DurationUnit;

/**
 * One entry of {@code ratelimit.fallbacks}.
 *
 * @param provider The provider whose calls may go elsewhere.
 * @param model Only this model's calls.
 * @param when What makes them go: wait, overload, open-breaker, quota.
 * @param waitAbove The expected wait beyond which "wait" applies.
 * @param alternatives Where they may go, in order of preference.
 */
record FallbackProperties(
        @Nullable String provider,
        @Nullable String model,
        @DefaultValue Set<CallOutcome.FallbackCause> when,

        @DefaultValue("1s") @DurationUnit(ChronoUnit.SECONDS)
        Duration waitAbove,

        @DefaultValue List<Alternative> alternatives) {

    /** What an alternative can do besides plain text. */
    enum Capability {
        TOOLS,
        ATTACHMENTS
    }

    /**
     * A place that speaks the same wire format.
     *
     * @param provider An entry of ratelimit.providers, whose base URL takes the place of the original's.
     * @param apiKey Its key.
     * @param model Its name for the model, if that differs.
     * @param headers Further headers that it needs. They are treated as secrets.
     * @param capabilities What it can do besides plain text: tools, attachments.
     * @param crossProvider Consent to send prompts to another company.
     */
    record Alternative(
            @Nullable String provider,
            @Nullable String apiKey,
            @Nullable String model,
            @DefaultValue Map<String, String> headers,
            @DefaultValue Set<Capability> capabilities,
            @DefaultValue("false") boolean crossProvider) {
        @Override
        public String toString() {
            return "Alternative[" + provider + "]";
        }
    }
}
