package dev.ratelimit.internal.admission;

import dev.ratelimit.Allowance;
import dev.ratelimit.Refusal;
import dev.ratelimit.TenantLimits;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.usage.Amounts;
import dev.ratelimit.internal.usage.Paces;
import dev.ratelimit.internal.usage.Reservation;
import dev.ratelimit.internal.usage.Tally;
import dev.ratelimit.internal.usage.Tenant;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.ZoneId;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** The usage of one tenant, or of the whole application, and the gate that follows from its caps. */
final class TenantAccount {

    /** What all accounts have in common. */
    interface Calendar {
        long millis();

        ZoneId zone();

        /** See {@link UsageStore#shares}. */
        int shares();
    }

    private final Calendar calendar;
    private final Tally tally = new Tally();
    private final Paces paces = new Paces();
    private Tenant tenant;
    private @Nullable QueueOrder order;
    private Amounts reserved = Amounts.NONE;
    private int running;
    private int users;

    TenantAccount(Tenant tenant, Calendar calendar) {
        this.tenant = tenant;
        this.calendar = calendar;
    }

    Tenant tenant() {
        return tenant;
    }

    Tally tally() {
        return tally;
    }

    Paces paces() {
        return paces;
    }

    boolean isApplication() {
        return tenant.name().isEmpty();
    }

    /** The queues that wait for its caps. It is made on demand, since most accounts are idle. */
    QueueOrder order() {
        order = order != null ? order : new QueueOrder();
        return order;
    }

    /** Counts a call in. */
    TenantAccount use(Tenant latest) {
        tenant = latest;
        users++;
        return this;
    }

    void leave() {
        order = --users == 0 ? null : order;
    }

    boolean isIdle() {
        return users == 0;
    }

    /** Whether forgetting it would give it anything under the caps that it has now. */
    boolean isAtRest(Moment now) {
        return tenant.limits().caps().stream().allMatch(cap -> used(cap, now).signum() <= 0);
    }

    void reserve(Reservation call, long at, Moment now) {
        tally.open(tenant.limits(), tenant.hasPlan(), at, calendar.zone());
        paces.add(tenant.limits(), call.expected().times(calendar.shares()), now);
        reserved = reserved.plus(call.most());
        running++;
    }

    void release(Reservation call, Moment now) {
        paces.add(tenant.limits(), call.expected().times(-calendar.shares()), now);
        reserved = --running == 0 ? Amounts.NONE : reserved.minus(call.most());
    }

    void charge(Amounts used, long sentAt, boolean shared, Moment now) {
        tally.charge(used, sentAt, shared);
        paces.add(tenant.limits(), used.times(calendar.shares()), now);
    }

    /** When there is room for a call, behind so many like it; null if there is now. */
    @Nullable
    Wait readyAt(Reservation call, double callsAhead, boolean nested, Moment now) {
        TenantLimits limits = tenant.limits();
        Wait longest = !nested
                        && limits.concurrent() != null
                        && running + callsAhead >= Math.max(1, limits.concurrent() / calendar.shares())
                ? untilACallEnds()
                : null;
        for (TenantLimits.Cap cap : limits.caps()) {
            Wait wait = call.most().of(cap.counted()).signum() == 0
                    ? null
                    : call.least().of(cap.counted()).compareTo(cap.amount()) > 0
                                    && (!cap.period().isPaced() || cap.amount().signum() == 0)
                            ? spent(cap, Moment.NEVER)
                            : cap.period().isPaced()
                                    ? paced(cap, call, callsAhead, now)
                                    : counted(cap, call, nested, now);
            longest = wait == null ? longest : wait.and(longest);
        }
        return longest == null ? null : longest.in(order());
    }

    private @Nullable Wait paced(TenantLimits.Cap cap, Reservation call, double callsAhead, Moment now) {
        double amount = call.expected().of(cap.counted()).doubleValue() * calendar.shares();
        // A call that is larger than the burst goes when all of that is back.
        double missing = paces.used(cap, now) + callsAhead * amount - Math.max(0, Paces.burst(cap) - amount);
        return missing <= Limit.ROUNDING
                ? null
                : Wait.until(cause(cap), now.plus(missing / Paces.perSecond(cap)), TimeSource.LOCAL_SCHEDULE);
    }

    private @Nullable Wait counted(TenantLimits.Cap cap, Reservation call, boolean nested, Moment now) {
        long millis = calendar.millis();
        Tally.Count count = tally.of(cap.period(), millis, calendar.zone());
        int shares = calendar.shares();
        // Running calls may yet use fewer tokens than they hold, but each is a request.
        Amounts sure = Amounts.ONE_REQUEST.times(reserved.requests());
        Amounts needed = count.used().plus(call.least()).plus(sure);
        if (exceeds(needed, cap)) {
            // A millisecond late, so that the time that a user is told is not on the day before.
            return spent(cap, now.plus((count.end() + 1 - millis) / 1000.0));
        }
        // Without the store, each of the others is taken to use as much as this instance.
        needed = shares == 1
                ? needed
                : needed.plus(count.unshared().plus(call.least()).times(shares - 1));
        return exceeds(needed, cap)
                ? spent(cap, Moment.NEVER)
                : !nested && exceeds(needed.plus(reserved.times(shares)).minus(sure), cap) ? untilACallEnds() : null;
    }

    private static boolean exceeds(Amounts amounts, TenantLimits.Cap cap) {
        return amounts.of(cap.counted()).compareTo(cap.amount()) > 0;
    }

    private Wait spent(TenantLimits.Cap cap, Moment until) {
        return Wait.until(
                        cause(cap), until, until.equals(Moment.NEVER) ? TimeSource.UNKNOWN : TimeSource.LOCAL_SCHEDULE)
                .hopeless(isApplication() ? Refusal.Reason.QUOTA : Refusal.Reason.TENANT_LIMIT);
    }

    Wait untilACallEnds() {
        return Wait.withNoKnownEnd(isApplication() ? WaitCause.CONCURRENCY : WaitCause.TENANT_LIMIT);
    }

    private WaitCause cause(TenantLimits.Cap cap) {
        return !isApplication()
                ? WaitCause.TENANT_LIMIT
                : cap.counted() == TenantLimits.Counted.REQUESTS ? WaitCause.REQUEST_BUDGET : WaitCause.TOKEN_BUDGET;
    }

    private BigDecimal used(TenantLimits.Cap cap, Moment now) {
        return cap.period().isPaced()
                ? BigDecimal.valueOf((long) Math.ceil(paces.used(cap, now) - Limit.ROUNDING))
                : tally.of(cap.period(), calendar.millis(), calendar.zone())
                        .used()
                        .of(cap.counted());
    }

    List<Allowance> allowances(Moment now) {
        long millis = calendar.millis();
        return tenant.limits().caps().stream()
                .map(cap -> {
                    boolean paced = cap.period().isPaced();
                    BigDecimal used = used(cap, now);
                    BigDecimal atOnce = paced ? BigDecimal.valueOf((long) Paces.burst(cap)) : cap.amount();
                    long fullAt = !paced
                            ? tally.of(cap.period(), millis, calendar.zone()).end()
                            : millis
                                    + (long) (1000
                                            * paces.used(cap, now)
                                            / Math.max(Limit.ROUNDING, Paces.perSecond(cap)));
                    return new Allowance(
                            cap.counted().name().toLowerCase(Locale.ROOT),
                            cap.amount(),
                            used,
                            atOnce.subtract(used).max(BigDecimal.ZERO),
                            cap.period().length(),
                            Instant.ofEpochMilli(fullAt));
                })
                .toList();
    }
}
