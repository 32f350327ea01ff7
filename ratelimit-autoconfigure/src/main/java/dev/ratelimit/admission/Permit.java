package dev.ratelimit.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.budget.Claim;
import dev.ratelimit.budget.Limit;
import dev.ratelimit.budget.Receipt;
import dev.ratelimit.budget.Snapshot;
import dev.ratelimit.budget.Unit;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** Leave to send one attempt. It holds slots until it is finished, which counts only once. */
public final class Permit {

    final Lane lane;
    final Ticket ticket;
    final Claim claim;
    final @Nullable Limit brake;
    boolean probesBreaker;
    boolean judged;
    boolean finished;
    double queueDelay;
    /** The order of sends, and the links of the lane's list of running calls. */
    long number;

    @Nullable
    Permit older;

    @Nullable
    Permit newer;
    /** Sweeps in a row that found the response unread. */
    int idleSweeps;

    private volatile @Nullable BooleanSupplier unread;

    Permit(Lane lane, Ticket ticket, Claim claim, @Nullable Limit brake) {
        this.lane = lane;
        this.ticket = ticket;
        this.claim = claim;
        this.brake = brake;
    }

    /**
     * The response is the caller's and its body is still open.
     *
     * @param untouched tells whether the caller has left the body alone since it was last asked
     */
    public void opened(Snapshot snapshot, BooleanSupplier untouched) {
        unread = untouched;
        lane.admission.locked(() -> lane.answers.opened(this, snapshot));
    }

    /** Frees the slots; without feedback if the caller left before an answer. */
    public void finish(@Nullable Feedback feedback) {
        lane.admission.locked(() -> lane.answers.finish(this, feedback));
    }

    public double estimatedTokens() {
        return claim.cost()[Unit.INPUT_TOKENS.ordinal()];
    }

    boolean isUnread() {
        BooleanSupplier untouched = unread;
        return untouched != null && untouched.getAsBoolean();
    }

    Receipt receipt() {
        return requireNonNull(claim.receipt());
    }
}
