package dev.ratelimit.admission;

import dev.ratelimit.WaitCause;
import dev.ratelimit.budget.Moment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;

/** A request inside admission, from its arrival to its decision. */
final class Waiter {

    /** Its place in the queue of one target. */
    final class Place {

        private final Request.Target target;
        private final QueueKey queue;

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
