package dev.ratelimit.internal.usage;

import java.math.BigDecimal;

/**
 * What a million tokens of a model cost.
 *
 * @param listed false for the stand-in that a model with no price counts at
 */
public record Price(BigDecimal input, BigDecimal cached, BigDecimal output, boolean listed) {
    public static final Price UNKNOWN = new Price(BigDecimal.ZERO, BigDecimal.ZERO, BigDecimal.ZERO, false);

    /** A price has at most so many decimals, and a cost twice as many. */
    public static final int DECIMALS = 6;

    public Amounts of(long requests, long inputTokens, long cachedTokens, long outputTokens) {
        BigDecimal millionths = input.multiply(BigDecimal.valueOf(inputTokens))
                .add(cached.multiply(BigDecimal.valueOf(cachedTokens)))
                .add(output.multiply(BigDecimal.valueOf(outputTokens)));
        return new Amounts(
                requests,
                inputTokens + cachedTokens + outputTokens,
                millionths.signum() == 0 ? BigDecimal.ZERO : millionths.movePointLeft(6));
    }
}
