package dev.ratelimit.internal.usage;

import dev.ratelimit.TenantLimits;
import java.math.BigDecimal;

/** What calls count toward caps. All of it is exact. */
public record Amounts(long requests, long tokens, BigDecimal spend) {
    public static final Amounts NONE = new Amounts(0, 0, BigDecimal.ZERO);
    public static final Amounts ONE_REQUEST = new Amounts(1, 0, BigDecimal.ZERO);

    public Amounts plus(Amounts other) {
        return new Amounts(requests + other.requests, tokens + other.tokens, spend.add(other.spend));
    }

    public Amounts minus(Amounts other) {
        return plus(other.times(-1));
    }

    public Amounts times(long factor) {
        return new Amounts(requests * factor, tokens * factor, spend.multiply(BigDecimal.valueOf(factor)));
    }

    public BigDecimal of(TenantLimits.Counted counted) {
        return switch (counted) {
            case REQUESTS -> BigDecimal.valueOf(requests);
            case TOKENS -> BigDecimal.valueOf(tokens);
            case SPEND -> spend;
        };
    }

    public boolean isNone() {
        return requests == 0 && tokens == 0 && spend.signum() == 0;
    }
}
