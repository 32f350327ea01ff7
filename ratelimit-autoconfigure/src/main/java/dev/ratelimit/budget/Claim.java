package dev.ratelimit.budget;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** One request for budget. A shared store decides later, and may grant it for a moment still to come. */
public final class Claim {

    private final double[] cost;
    private final boolean urgent;
    private final boolean probe;
    private boolean decided;
    private @Nullable Receipt receipt;
    private double dueAt;
    private Budget.@Nullable Delay delay;

    /** An urgent claim may spend the reserve; a probe passes pauses and limits. */
    public Claim(double[] cost, boolean urgent, boolean probe) {
        this.cost = cost;
        this.urgent = urgent;
        this.probe = probe;
    }

    /** Takes the cost from these budgets here and now. The first one is the model's. */
    public void takeFrom(List<Budget> path, double now) {
        for (int i = 0; i < path.size(); i++) {
            path.get(i).take(cost, now);
        }
        decided = true;
        receipt = path.get(0).receipt(cost);
        dueAt = now;
    }

    /** A store has booked the cost, and these budgets hold its counters: works out when the call may go. */
    public void bookedIn(List<Budget> path, double now) {
        for (Budget budget : path) {
            Budget.Delay next = probe ? null : budget.delay(cost, urgent, true, now);
            if (next != null && (delay == null || next.seconds() > delay.seconds())) {
                delay = next;
            }
        }
        decided = true;
        receipt = path.get(0).receipt(cost);
        dueAt = now + (delay == null ? 0 : delay.seconds());
    }

    /** Nothing was taken; ask again no sooner than this. */
    public void deny(double retryAt) {
        decided = true;
        dueAt = retryAt;
    }

    public double[] cost() {
        return cost;
    }

    public boolean urgent() {
        return urgent;
    }

    public boolean probe() {
        return probe;
    }

    public boolean decided() {
        return decided;
    }

    /** Present once granted. */
    public @Nullable Receipt receipt() {
        return receipt;
    }

    public double dueAt() {
        return dueAt;
    }

    /** Why a granted claim is not due yet. */
    public Budget.@Nullable Delay delay() {
        return delay;
    }
}
