package dev.ratelimit.budget;

/**
 * How a provider counts a call against its token limits.
 *
 * @param outputFactor what one output token costs
 */
public record ChargingRule(Output output, boolean cachedIsFree, double outputFactor) {

    /** What output adds to the charge. */
    public enum Output {
        NONE,
        /** The output cap, never refunded. */
        CAP,
        GENERATED,
        /** The output cap, settled to the real output afterwards. */
        RESERVED
    }
}
