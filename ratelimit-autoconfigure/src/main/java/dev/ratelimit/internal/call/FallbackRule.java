package dev.ratelimit.internal.call;

import dev.ratelimit.CallOutcome;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Where one provider's calls may go instead, and when.
 *
 * @param model null for every model
 * @param waitAbove seconds of expected wait beyond which {@code WAIT} applies
 */
public record FallbackRule(
        String provider,
        @Nullable String model,
        Set<CallOutcome.FallbackCause> when,
        double waitAbove,
        List<Alternative> alternatives) {

    /** A provider that speaks the same wire format; a null model keeps the request's. {@code keyHeader} is the configured one. */
    public record Alternative(
            String provider,
            @Nullable String apiKey,
            @Nullable String model,
            Map<String, String> headers,
            @Nullable String keyHeader,
            boolean tools,
            boolean attachments) {
        @Override
        public String toString() {
            return "Alternative[" + provider + "]";
        }
    }

    public boolean appliesTo(String otherProvider, @Nullable String otherModel) {
        return provider.equals(otherProvider) && (model == null || model.equals(otherModel));
    }
}
