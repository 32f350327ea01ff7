package dev.ratelimit;

import java.math.BigDecimal;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A tenant's caps, built from {@link #NONE}. Immutable.
 *
 * @param concurrent the calls that may be under way at once; null for any number
 */
public record TenantLimits(List<Cap> caps, @Nullable Integer concurrent) {
    public static final TenantLimits NONE = new TenantLimits(List.of(), null);

    private static final int MOST_CAPS = 16;

    /** What a cap counts. */
    public enum Counted {
        REQUESTS,
        /** Input, cached input and output together. */
        TOKENS,
        /** Money, in the currency of {@code ratelimit.prices}. */
        SPEND
    }

    /** So much in each period. With 0, no call that counts toward it is sent. */
    public record Cap(Counted counted, BigDecimal amount, CapPeriod period) {
        public Cap {
            if (amount.signum() < 0) {
                throw new IllegalArgumentException("A cap must not be negative");
            }
            if (counted == Counted.SPEND && period.isPaced()) {
                throw new IllegalArgumentException("A spend cap needs a period of more than a minute");
            }
        }
    }

    public TenantLimits {
        caps = List.copyOf(caps);
        if (caps.size() > MOST_CAPS || (concurrent != null && concurrent < 1)) {
            throw new IllegalArgumentException(
                    "There may be up to " + MOST_CAPS + " caps, and concurrent must be above 0");
        }
    }

    public TenantLimits requests(long amount, CapPeriod period) {
        return with(new Cap(Counted.REQUESTS, BigDecimal.valueOf(amount), period));
    }

    public TenantLimits tokens(long amount, CapPeriod period) {
        return with(new Cap(Counted.TOKENS, BigDecimal.valueOf(amount), period));
    }

    public TenantLimits spend(BigDecimal amount, CapPeriod period) {
        return with(new Cap(Counted.SPEND, amount, period));
    }

    public TenantLimits concurrent(int calls) {
        return new TenantLimits(caps, calls);
    }

    public boolean isEmpty() {
        return caps.isEmpty() && concurrent == null;
    }

    public boolean capsSpend() {
        return caps.stream().anyMatch(cap -> cap.counted == Counted.SPEND);
    }

    private TenantLimits with(Cap cap) {
        return new TenantLimits(Stream.concat(caps.stream(), Stream.of(cap)).toList(), concurrent);
    }
}
