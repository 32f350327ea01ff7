package dev.ratelimit.internal.usage;

import dev.ratelimit.TenantLimits;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Where the instances of an application keep its tenants' usage together. */
public interface UsageStore {

    /** Never blocks. The answer is null if the store gave none, and it may then have taken the report or not. */
    void exchange(Report report, Consumer<@Nullable Totals> answer);

    /** Among how many instances what is left is divided: 1 while the store answers. */
    int shares();

    /** How often an instance has to report for its running calls to stay counted. */
    double renewSeconds();

    /**
     * One instance's news of one tenant.
     *
     * @param now milliseconds since the epoch
     * @param paced the correction to paced caps since the last report
     * @param reserved what its running calls hold
     * @param bookings the calls that want to go
     */
    record Report(
            Tenant tenant,
            TenantLimits limits,
            long now,
            List<Tally.Count> counts,
            Amounts paced,
            int running,
            Amounts reserved,
            List<Booking> bookings) {}

    /** A call that wants to go. One that is a part of a running call does not wait for running calls. */
    record Booking(Reservation reservation, boolean nested) {}

    /** A period's end and its use by all instances. */
    record Total(long end, Amounts used) {}

    /** In the order of the report's counts, caps and bookings. */
    record Totals(List<Total> counts, List<Double> paced, List<Boolean> granted) {}
}
