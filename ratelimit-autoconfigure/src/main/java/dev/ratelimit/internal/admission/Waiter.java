package dev.ratelimit.internal.admission;

import dev.ratelimit.Refusal;
import dev.ratelimit.Scope;
import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.learning.TokenCosts;
import dev.ratelimit.internal.usage.Reservation;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A request inside admission, from its arrival to its decision. */
final class Waiter {

    /** Its place in the queue of one target. */
    final class Place {

        private final Request.Target target;
        private QueueKey queue;
        private @Nullable Wait denied;

        private Place(Request.Target target, QueueKey queue) {
            this.target = target;
            this.queue = queue;
        }

        Waiter waiter() {
            return Waiter.this;
        }

        Request.Target target() {
            return target;
        }

        QueueKey queue() {
            return queue;
        }

        /** The latest refusal by a breaker, a registry's entry or the store. It says when to ask again. */
        @Nullable
        Wait denied() {
            return denied;
        }

        void denied(Wait wait) {
            denied = wait;
        }

        /** Only while it stands in no queue. */
        void moveTo(QueueKey other) {
            queue = other;
        }

        Reservation reservation(TokenCosts costs) {
            Demand demand = terms().demand();
            return accounts.isEmpty()
                    ? Reservation.NONE
                    : Reservation.of(
                            demand,
                            costs.estimate(demand),
                            target.price(),
                            !target.spec().scope().model().equals(Scope.NONE),
                            request.attempts() == 0);
        }

        /** The wait for its caps, behind so many of its tenant's calls. */
        @Nullable
        Wait capWait(TokenCosts costs, double callsAhead, Moment now) {
            Reservation reservation = reservation(costs);
            for (TenantAccount account : accounts) {
                Wait wait =
                        account.readyAt(reservation, account.isApplication() ? 0 : callsAhead, terms().nested(), now);
                if (wait != null) {
                    return wait;
                }
            }
            return null;
        }

        /** A call that stands in several queues still waits only once. */
        boolean counts() {
            return places.get(0) == this;
        }
    }

    private final Request request;
    private final Consumer<Decision> listener;
    private final Moment since;
    private final List<Place> places = new ArrayList<>(1);
    private Waits waits = Waits.NONE;
    private Moment bookedUntil;
    private List<TenantAccount> accounts = List.of();

    private @Nullable Refusal outOfTime;
    private boolean claiming;
    private boolean announced;
    private boolean decided;

    Waiter(Request request, Consumer<Decision> listener, Moment now) {
        this.request = request;
        this.listener = listener;
        this.since = now;
        this.bookedUntil = now;
    }

    Place addPlace(Request.Target target, QueueKey queue) {
        Place place = new Place(target, queue);
        places.add(place);
        return place;
    }

    List<Place> places() {
        return Collections.unmodifiableList(places);
    }

    Request request() {
        return request;
    }

    Request.Terms terms() {
        return request.terms();
    }

    /** Those of its terms' capped tenants. */
    List<TenantAccount> accounts() {
        return accounts;
    }

    void accounts(List<TenantAccount> opened) {
        accounts = opened;
    }

    /** What it ends with if the claim that it has now comes to nothing; null if it may wait again. */
    @Nullable
    Refusal outOfTime() {
        return outOfTime;
    }

    void outOfTime(Refusal refusal) {
        outOfTime = refusal;
    }

    Moment since() {
        return since;
    }

    Waits waits() {
        return waits;
    }

    /** Books the time since the last booking to a backoff, of which the provider asked for the first part. */
    void slept(Moment hintUntil, Moment now) {
        waited(WaitCause.SERVER_HINT, hintUntil.orEarlier(now).orLater(bookedUntil));
        waited(WaitCause.LOCAL_BACKOFF, now);
    }

    void waited(WaitCause cause, Moment now) {
        waits = waits.plus(cause, now.since(bookedUntil));
        bookedUntil = now;
    }

    /** Books the time since the last booking as its queue has spent it. */
    void queued(CauseClock then, CauseClock current, Moment now) {
        if (now.isAfter(bookedUntil)) {
            waits = waits.plusBetween(then.read(bookedUntil), current.read(now));
            bookedUntil = now;
        }
    }

    /** While its permits are being taken it stands in no queue, and can still be refused or cancelled. */
    boolean isClaiming() {
        return claiming;
    }

    void claiming(boolean value) {
        claiming = value;
    }

    /** True the first time. */
    boolean announce() {
        boolean first = !announced;
        announced = true;
        return first;
    }

    boolean isDecided() {
        return decided;
    }

    void decide() {
        decided = true;
    }

    Runnable telling(Decision decision) {
        return () -> listener.accept(decision);
    }
}
