package dev.ratelimit.admission;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.WaitEstimate;
import dev.ratelimit.budget.BudgetStore;
import dev.ratelimit.budget.Demand;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The door that every call goes through.
 *
 * <p>One lock guards all scopes, because a call takes from its model, account, provider and host together or not
 * at all, and may stand in several queues. Nothing under the lock blocks or calls out: lanes that need another
 * look are collected and advanced before it is released, and callbacks run after that.
 */
public final class Admission {

    private static final Logger LOG = LoggerFactory.getLogger(Admission.class);
    /** A call that ends inside its own grant lets the next one go, and so on; past this depth the timer takes over. */
    private static final int DEEPEST_CALLBACK = 8;

    private static final ThreadLocal<int[]> CALLBACK_DEPTH = ThreadLocal.withInitial(() -> new int[1]);

    final AdmissionSettings settings;
    final Ticker ticker;
    final Registries registries;
    final Lanes lanes;
    final Backlog backlog;
    /** The time at which the lock was taken. */
    double now;

    private final ArrayDeque<Lane> touched = new ArrayDeque<>();
    private @Nullable List<Runnable> callbacks;
    private boolean entered;
    private long arrivals;
    private boolean closed;

    public Admission(AdmissionSettings settings, Ticker ticker, BudgetStore store, Registries registries) {
        this.settings = settings;
        this.ticker = ticker;
        this.registries = registries;
        this.lanes = new Lanes(this, store);
        this.backlog = new Backlog(settings);
    }

    /** Asks for leave to send, in the order of preference of the tickets. */
    public void submit(Waiter waiter, List<Ticket> tickets) {
        locked(() -> {
            if (!waiter.withdrawn) {
                waiter.sequence = waiter.sequence == 0 ? ++arrivals : waiter.sequence;
                waiter.waitingSince = now;
                waiter.tickets = tickets;
                enter(waiter);
            }
        });
    }

    private void enter(Waiter waiter) {
        Ticket first = waiter.tickets.get(0);
        Waiter rival = backlog.find(waiter.tenant, waiter.key);
        if (closed || (rival != null && rival.sequence > waiter.sequence)) {
            refuse(first, Refusal.of(closed ? Refusal.Reason.SHUTDOWN : Refusal.Reason.SUPERSEDED));
            return;
        }
        if (rival != null) {
            refuse(rival.tickets.get(0), Refusal.of(Refusal.Reason.SUPERSEDED));
        }
        for (Ticket ticket : waiter.tickets) {
            Lane lane = lanes.open(ticket.spec);
            ticket.lane = lane;
            if (lane != null && ticket == first && lane.passes(ticket, now)) {
                return;
            }
            Refusal refusal = lane == null
                    ? Refusal.of(Refusal.Reason.QUEUE_FULL)
                    : waiter.claimed != null ? null : lane.screen(ticket, now);
            if (refusal != null) {
                refuse(ticket, refusal);
            }
            if (waiter.tickets.isEmpty()) {
                return;
            }
        }
        if (makeRoom(waiter)) {
            queue(waiter, first);
        } else {
            refuse(first, Refusal.of(Refusal.Reason.QUEUE_FULL));
        }
    }

    /** A retry is let in regardless: its bytes are already held, and slots bound how many there are. */
    private boolean makeRoom(Waiter waiter) {
        while (!waiter.sentBefore && !backlog.fits(waiter)) {
            Waiter lesser = backlog.lesserThan(waiter);
            if (lesser == null) {
                return false;
            }
            refuse(lesser.tickets.get(0), Refusal.of(Refusal.Reason.QUEUE_FULL));
        }
        return true;
    }

    private void queue(Waiter waiter, Ticket first) {
        Lane lane = requireNonNull(first.lane);
        Brake known = waiter.listens()
                ? lane.forecast.wait(waiter.demand, lane.room.queue.ahead(waiter.priority, waiter.tenant), true, now)
                : null;
        backlog.add(waiter);
        for (Ticket ticket : waiter.tickets) {
            requireNonNull(ticket.lane).add(ticket, now);
        }
        advance();
        if (waiter.listens() && !waiter.tickets.isEmpty() && lane.room.cause() != WaitCause.STORE) {
            boolean asleep = first.notBefore > now;
            WaitCause cause = !asleep
                    ? lane.room.cause()
                    : first.hintUntil > now ? WaitCause.SERVER_HINT : WaitCause.LOCAL_BACKOFF;
            Double stated = first.hintUntil > now
                    ? (Double) (first.hintUntil - now)
                    : !asleep && known != null && known.source() == TimeSource.PROVIDER
                            ? (Double) known.seconds()
                            : null;
            afterwards(() -> waiter.queued(first, cause, stated));
        }
    }

    /** The caller has left. No grant is decided after this; true if the call was waiting. */
    public boolean withdraw(Waiter waiter) {
        return read(() -> {
            waiter.withdrawn = true;
            return leave(waiter);
        });
    }

    /** Ends the waiting call with this key; false if there is none. */
    public boolean cancel(String tenant, String key) {
        return read(() -> {
            Waiter waiter = backlog.find(tenant, key);
            if (waiter != null) {
                refuse(waiter.tickets.get(0), Refusal.of(Refusal.Reason.CANCELLED));
            }
            return waiter != null;
        });
    }

    public WaitEstimate estimate(LaneSpec spec, Priority priority, String tenant, Demand demand) {
        return read(() -> {
            Lane lane = lanes.byScope.get(spec.scope());
            return lane == null
                    ? new WaitEstimate(Duration.ZERO, null, TimeSource.UNKNOWN)
                    : lane.forecast.estimate(priority, tenant, demand, now);
        });
    }

    /** While closed, waiting and new calls are refused; running ones finish. */
    public void closeIn(double seconds) {
        boolean value = seconds == 0;
        locked(() -> {
            closed = value;
            if (closed) {
                backlog.all().forEach(waiter -> refuse(waiter.tickets.get(0), Refusal.of(Refusal.Reason.SHUTDOWN)));
            }
        });
    }

    /** How many calls of this priority wait, in any scope. */
    public int waiting(Priority priority) {
        return backlog.depth(priority);
    }

    public AdmissionSettings settings() {
        return settings;
    }

    void grant(Ticket ticket, Permit permit) {
        leave(ticket.waiter);
        ticket.waiter.sentBefore = true;
        afterwards(() -> ticket.waiter.granted(ticket, permit));
    }

    void refuse(Ticket ticket, Refusal refusal) {
        if (leave(ticket.waiter)) {
            afterwards(() -> ticket.waiter.refused(ticket, refusal));
        }
    }

    void divert(Ticket ticket) {
        if (leave(ticket.waiter)) {
            afterwards(() -> ticket.waiter.breakerOpen(ticket));
        }
    }

    private boolean leave(Waiter waiter) {
        List<Ticket> tickets = waiter.tickets;
        for (int i = 0; i < tickets.size(); i++) {
            Ticket ticket = tickets.get(i);
            if (ticket.lane != null && ticket.state != Ticket.State.OUT) {
                ticket.lane.room.remove(ticket, now);
                touch(ticket.lane);
            }
        }
        backlog.remove(waiter);
        waiter.tickets = List.of();
        waiter.claimed = null;
        return !tickets.isEmpty();
    }

    void touch(Lane lane) {
        if (!lane.touched) {
            lane.touched = true;
            touched.add(lane);
        }
    }

    void touchAccount(Lane of) {
        if (of.path[1].lanes > 1) {
            lanes.byScope.values().stream()
                    .filter(lane -> lane.path[1] == of.path[1])
                    .forEach(this::touch);
        }
    }

    private void advance() {
        for (Lane lane = touched.poll(); lane != null; lane = touched.poll()) {
            lane.touched = false;
            lane.advance(now);
        }
    }

    void afterwards(Runnable callback) {
        callbacks = callbacks == null ? new ArrayList<>(2) : callbacks;
        callbacks.add(callback);
    }

    void locked(Runnable step) {
        read(() -> {
            step.run();
            return true;
        });
    }

    <T> T read(Supplier<T> step) {
        T result;
        List<Runnable> due;
        synchronized (this) {
            if (entered) {
                return step.get();
            }
            entered = true;
            now = Math.max(now, ticker.now());
            try {
                result = step.get();
                advance();
            } finally {
                entered = false;
            }
            due = callbacks;
            callbacks = null;
        }
        if (due != null) {
            run(due);
        }
        return result;
    }

    private void run(List<Runnable> due) {
        int[] depth = CALLBACK_DEPTH.get();
        if (depth[0] >= DEEPEST_CALLBACK) {
            ticker.schedule(0, () -> run(due));
            return;
        }
        depth[0]++;
        try {
            for (Runnable callback : due) {
                try {
                    callback.run();
                } catch (RuntimeException e) {
                    LOG.error("A callback failed", e);
                }
            }
        } finally {
            depth[0]--;
        }
    }
}
