package dev.ratelimit.internal.usage;

import dev.ratelimit.TenantLimits;
import dev.ratelimit.internal.budget.Moment;
import java.util.ArrayList;
import java.util.List;

/** What one tenant has lately used of caps that are paced. That drains at the rate of the cap in force. Its owner guards it. */
public final class Paces {

    private record Pace(TenantLimits.Cap cap, double used, Moment at) {
        boolean isOf(TenantLimits.Cap other) {
            return cap.counted() == other.counted()
                    && cap.period().length().equals(other.period().length());
        }
    }

    private final List<Pace> paces = new ArrayList<>(0);

    public static double perSecond(TenantLimits.Cap cap) {
        return cap.amount().doubleValue() * 1000 / cap.period().length().toMillis();
    }

    /** What may go at once. */
    public static double burst(TenantLimits.Cap cap) {
        return Math.min(
                cap.amount().doubleValue(),
                Math.max(1, perSecond(cap) * cap.period().burst().toMillis() / 1000));
    }

    public double used(TenantLimits.Cap cap, Moment now) {
        for (Pace pace : paces) {
            if (pace.isOf(cap)) {
                return Math.max(0, pace.used - perSecond(cap) * now.since(pace.at));
            }
        }
        return 0;
    }

    public void set(TenantLimits.Cap cap, double amount, Moment now) {
        paces.removeIf(pace -> pace.isOf(cap));
        paces.add(new Pace(cap, amount, now));
    }

    /** A negative amount is given back. */
    public void add(TenantLimits limits, Amounts amounts, Moment now) {
        for (TenantLimits.Cap cap : limits.caps()) {
            if (cap.period().isPaced()) {
                set(cap, used(cap, now) + amounts.of(cap.counted()).doubleValue(), now);
            }
        }
    }
}
