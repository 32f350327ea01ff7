package dev.ratelimit.internal.observation;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Diagnosis;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.internal.admission.Waits;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Moment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What has happened to one scope's calls since the application started. */
final class ScopeRecord {

    /** Its state follows from so many of its latest calls. */
    private static final int LATEST = 10;

    /** And this many successes in a row end a failure. */
    private static final int RECOVERED = 5;

    /** The causes of a wait that a higher limit would remove. */
    private static final List<WaitCause> LIMITS =
            List.of(WaitCause.REQUEST_BUDGET, WaitCause.TOKEN_BUDGET, WaitCause.SERVER_HINT);

    /**
     * What a request for more quota rests on.
     *
     * @param peakCalls the most that were made in a minute
     * @param meanCost of a call that was accepted
     * @param limits as they were last known, with the largest share that others have had
     */
    record Demand(
            long calls,
            long peakCalls,
            Cost meanCost,
            long refused,
            long waited,
            double waitSeconds,
            double longestWaitSeconds,
            List<ScopeView.LimitView> limits,
            double othersShare) {}

    private final LastMinute made = new LastMinute();
    private long calls;
    private long peakCalls;
    private long accepted;
    private long refused;
    private Cost acceptedCost = Cost.NONE;
    private long waited;
    private double waitSeconds;
    private double longestWaitSeconds;
    private List<ScopeView.LimitView> limits = List.of();
    private double othersShare;

    /** A bit for each of the latest calls, set if it was lost. */
    private int latestLost;

    private int latestKnown;
    private long lost;
    private Moment lostAt = Moment.LONG_AGO;
    private String lostTo = "";

    synchronized void started(Moment now) {
        calls++;
        peakCalls = Math.max(peakCalls, made.add(1, now));
    }

    synchronized void waited(Waits waits) {
        double seconds = LIMITS.stream().mapToDouble(waits::of).sum();
        waited += seconds > 0 ? 1 : 0;
        waitSeconds += seconds;
        longestWaitSeconds = Math.max(longestWaitSeconds, seconds);
    }

    synchronized void attempted(Diagnosis answer, Cost cost) {
        if (answer.kind() == Diagnosis.Kind.SUCCESS) {
            accepted++;
            acceptedCost = acceptedCost.plus(cost);
        }
        refused += answer.kind().isRate() ? 1 : 0;
    }

    /** {@code cause} is null for a success. */
    synchronized void ended(@Nullable String cause, Moment now) {
        latestLost = (latestLost << 1 | (cause == null ? 0 : 1)) & ((1 << LATEST) - 1);
        latestKnown = Math.min(LATEST, latestKnown + 1);
        if (cause != null) {
            lost++;
            lostAt = now;
            lostTo = cause;
        }
    }

    synchronized void limits(List<ScopeView.LimitView> known) {
        List<ScopeView.LimitView> providers = known.stream()
                .filter(limit -> limit.source() != ScopeView.Source.RAMP)
                .toList();
        limits = providers.isEmpty() ? limits : providers;
        othersShare = providers.stream()
                .mapToDouble(limit -> requireNonNullElse(limit.othersShare(), 0.0))
                .reduce(othersShare, Math::max);
    }

    /** Whether a third of its latest calls were lost. */
    synchronized boolean isFailing() {
        return Integer.numberOfTrailingZeros(latestLost) < RECOVERED && 3 * Integer.bitCount(latestLost) >= latestKnown;
    }

    synchronized String latestLosses() {
        return (latestKnown == 1
                        ? "Its only call was lost to "
                        : Integer.bitCount(latestLost) + " of its last " + latestKnown
                                + " calls were lost, the latest to ")
                + lostTo + ".";
    }

    synchronized boolean hasLatelyLost() {
        return latestLost != 0;
    }

    synchronized long lost() {
        return lost;
    }

    synchronized Moment lostAt() {
        return lostAt;
    }

    synchronized Demand demand() {
        return new Demand(
                calls,
                peakCalls,
                acceptedCost.times(1.0 / Math.max(1, accepted)),
                refused,
                waited,
                waitSeconds,
                longestWaitSeconds,
                limits,
                othersShare);
    }
}
