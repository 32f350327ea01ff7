package dev.ratelimit.internal.learning;

import dev.ratelimit.internal.budget.Cost;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Moment;

/**
 * An attempt on its way, with what its answer has to be read against. It is guarded by its learner's lock.
 *
 * <p>A provider counts a request when it arrives. A client may keep it for long before that, while it connects or while
 * its threads are busy. So where a client shows when a request leaves, that is its time and its place in the log.
 */
public final class Receipt {

    private final AttemptLog log;
    private final boolean probe;
    private Sent sent;
    private int running;
    private boolean unsent;

    Receipt(AttemptLog log, long call, Demand demand, Cost cost, boolean probe, Moment now) {
        this.log = log;
        this.probe = probe;
        this.running = log.running();
        this.sent = log.add(call, now, demand, cost);
    }

    /** The client has it, and will tell when it leaves. */
    public void waitsInClient() {
        if (!unsent) {
            unsent = true;
            log.remove(sent);
            log.countUnsent(1, sent.booked());
        }
    }

    public void leaves(Moment now) {
        waitsInClient();
        unsent = false;
        log.countUnsent(-1, sent.booked());
        running = log.running();
        sent = log.add(sent.call(), now, sent.demand(), sent.booked());
    }

    public boolean isUnsent() {
        return unsent;
    }

    public Sent sent() {
        return sent;
    }

    /** The calls that were out when it left. */
    int running() {
        return running;
    }

    boolean probe() {
        return probe;
    }
}
