package dev.ratelimit;

import org.jspecify.annotations.Nullable;

/**
 * A call that the starter cannot inspect, described by its caller.
 *
 * @param provider a configured provider's name, or a built-in type
 * @param model the model, or {@link Scope#NONE}
 * @param inputTokens an estimate; usage corrects it
 * @param maxOutputTokens the output cap, 0 for none
 * @param options priority, deadline, tenant, key and account
 * @param apiKey the key, to share a budget with HTTP calls that carry it
 * @param repeatable whether it may run again after a server error or an unknown outcome
 */
public record CallSpec(
        String provider,
        String model,
        long inputTokens,
        long maxOutputTokens,
        CallOptions options,
        @Nullable String apiKey,
        boolean repeatable) {

    /** A call of no particular size. */
    public static CallSpec of(String provider, String model) {
        return new CallSpec(provider, model, 0, 0, CallOptions.defaults(), null, false);
    }

    /** The same call with a size. */
    public CallSpec withTokens(long input, long maxOutput) {
        return new CallSpec(provider, model, input, maxOutput, options, apiKey, repeatable);
    }

    /** The same call with these options. */
    public CallSpec withOptions(CallOptions changed) {
        return new CallSpec(provider, model, inputTokens, maxOutputTokens, changed, apiKey, repeatable);
    }

    /** The same call under this key's account. */
    public CallSpec withApiKey(String key) {
        return new CallSpec(provider, model, inputTokens, maxOutputTokens, options, key, repeatable);
    }

    /** The same call, declared safe to carry out twice. */
    public CallSpec asRepeatable() {
        return new CallSpec(provider, model, inputTokens, maxOutputTokens, options, apiKey, true);
    }

    @Override
    public String toString() {
        return "CallSpec[" + provider + "/" + model + "]";
    }
}
