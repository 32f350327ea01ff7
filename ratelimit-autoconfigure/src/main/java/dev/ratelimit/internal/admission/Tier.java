package dev.ratelimit.internal.admission;

import dev.ratelimit.internal.budget.Budget;
import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Limit;
import dev.ratelimit.internal.budget.Moment;

/** A budget at one level (model, account, provider, host or a client's connections), and the queues that want it. */
final class Tier {

    private final Budget budget;
    private final QueueOrder order = new QueueOrder();
    private int users;
    private int background;
    private Moment backgroundReadyAt = Moment.LONG_AGO;

    Tier(Budget budget) {
        this.budget = budget;
    }

    Budget budget() {
        return budget;
    }

    QueueOrder order() {
        return order;
    }

    Tier use() {
        users++;
        return this;
    }

    /** True if that was its last user. */
    boolean leave() {
        return --users == 0;
    }

    boolean hasOneUser() {
        return users == 1;
    }

    void backgroundStarted(Cost cost, double share, Moment now) {
        background++;
        backgroundReadyAt =
                backgroundReadyAt.orLater(now.plus(-Limit.TIMER_SECONDS)).plus(budget.refillSeconds(cost) / share);
    }

    void backgroundUnsent(Cost cost, double share) {
        backgroundReadyAt = backgroundReadyAt.plus(-budget.refillSeconds(cost) / share);
    }

    void backgroundEnded() {
        background--;
    }

    boolean hasBackgroundSlot(double share) {
        return background < Math.max(1, Math.floor(budget.slots() * share));
    }

    Moment backgroundReadyAt() {
        return backgroundReadyAt;
    }
}
