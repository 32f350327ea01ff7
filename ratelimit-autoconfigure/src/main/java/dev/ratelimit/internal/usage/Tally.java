package dev.ratelimit.internal.usage;

import dev.ratelimit.CapPeriod;
import dev.ratelimit.TenantLimits;
import java.time.Instant;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;

/** What one tenant has used in each period that is running. It knows no cap, so caps can change. Its owner guards it. */
public final class Tally {
    private static final List<CapPeriod> CALENDAR = List.of(CapPeriod.DAY, CapPeriod.WEEK, CapPeriod.MONTH);

    /**
     * One period. Times are milliseconds since the epoch.
     *
     * @param openedAt when its first call was let go here
     * @param unshared the part of {@code used} that a store has not confirmed
     * @param shared the part that it has confirmed of this instance's own
     */
    public record Count(CapPeriod period, long openedAt, long end, Amounts used, Amounts unshared, Amounts shared) {}

    private final List<Count> counts = new ArrayList<>(0);

    /** Starts the periods that are counted for a tenant, where they are not running. */
    public void open(TenantLimits limits, boolean hasPlan, long now, ZoneId zone) {
        boolean counted = hasPlan;
        for (TenantLimits.Cap cap : limits.caps()) {
            if (!cap.period().isPaced()) {
                counted = true;
                open(cap.period(), now, zone);
            }
        }
        // Its next caps may be over any of these.
        for (CapPeriod period : counted ? CALENDAR : List.<CapPeriod>of()) {
            open(period, now, zone);
        }
    }

    private void open(CapPeriod period, long now, ZoneId zone) {
        Count count = of(period, now, zone);
        int place = indexOf(period.name());
        if (place < 0) {
            counts.add(count);
        } else {
            counts.set(place, count);
        }
    }

    /** The count that runs now, or the one that a call would start. */
    public Count of(CapPeriod period, long now, ZoneId zone) {
        int place = indexOf(period.name());
        Count last = place < 0 ? null : counts.get(place);
        if (last != null && last.end > now) {
            return last;
        }
        Instant end =
                period.endAfter(Instant.ofEpochMilli(now), Instant.ofEpochMilli(last == null ? now : last.end), zone);
        return new Count(period, now, end.toEpochMilli(), Amounts.NONE, Amounts.NONE, Amounts.NONE);
    }

    /** A call counts in the periods that it was sent in, and in none that has begun since. */
    public void charge(Amounts used, long sentAt, boolean shared) {
        counts.replaceAll(count -> sentAt < count.openedAt || sentAt >= count.end
                ? count
                : new Count(
                        count.period,
                        count.openedAt,
                        count.end,
                        count.used.plus(used),
                        shared ? count.unshared.plus(used) : Amounts.NONE,
                        count.shared));
    }

    public List<Count> running(long now) {
        return counts.stream().filter(count -> count.end > now).toList();
    }

    /** A store has taken in what was unshared of {@code sent}, and has this for all instances. */
    public void confirm(Count sent, long end, Amounts total) {
        int place = indexOf(sent.period.name());
        Count own = counts.get(place);
        if (own.end == sent.end) {
            Amounts unshared = own.unshared.minus(sent.unshared);
            counts.set(
                    place,
                    new Count(
                            own.period,
                            own.openedAt,
                            end,
                            total.plus(unshared),
                            unshared.isNone() ? Amounts.NONE : unshared,
                            own.shared.plus(sent.unshared)));
        }
    }

    private int indexOf(String period) {
        for (int i = 0; i < counts.size(); i++) {
            if (counts.get(i).period.name().equals(period)) {
                return i;
            }
        }
        return -1;
    }
}
