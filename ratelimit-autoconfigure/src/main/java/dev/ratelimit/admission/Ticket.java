package dev.ratelimit.admission;

import dev.ratelimit.Priority;
import org.jspecify.annotations.Nullable;

/** A waiter's place in one scope's queue, for one attempt. */
public final class Ticket {

    enum State {
        OUT,
        /** Before its earliest time. */
        ASLEEP,
        /** Waiting for the retry budget. */
        THROTTLED,
        QUEUED
    }

    final Waiter waiter;
    final LaneSpec spec;
    final double notBefore;
    final double hintUntil;
    final boolean afterFailure;
    final boolean leavesOnBreaker;

    State state = State.OUT;

    @Nullable
    Lane lane;

    long round;
    double since;
    /** The lane's clock when this ticket was queued. */
    @Nullable
    CauseClock clock;

    /**
     * Creates a ticket.
     *
     * @param hintUntil the part of the time before {@code notBefore} that the provider asked for
     * @param afterFailure whether it follows a 5xx or a network failure, and so needs retry budget
     */
    public Ticket(
            Waiter waiter,
            LaneSpec spec,
            double notBefore,
            double hintUntil,
            boolean afterFailure,
            boolean leavesOnBreaker) {
        this.waiter = waiter;
        this.spec = spec;
        this.notBefore = notBefore;
        this.hintUntil = hintUntil;
        this.afterFailure = afterFailure;
        this.leavesOnBreaker = leavesOnBreaker;
    }

    public LaneSpec spec() {
        return spec;
    }

    Priority priority() {
        return waiter.priority;
    }

    long sequence() {
        return waiter.sequence;
    }
}
