package dev.ratelimit.internal.call;

import dev.ratelimit.Refusal;
import dev.ratelimit.WaitEstimate;
import dev.ratelimit.internal.admission.Decision;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.admission.Ticket;
import dev.ratelimit.internal.admission.Waits;
import dev.ratelimit.internal.budget.Moment;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One wait for admission. Its decision may come before its ticket does. */
final class AdmissionWait implements Consumer<Decision> {

    /** An expected time is looked at again after a tenth of it, and told again once it has moved by as much. */
    private static final double MOVE = 0.1;

    private static final double LEAST_MOVE_SECONDS = 0.5;

    /** A long wait can end or change its cause at any time, as when an operator resumes. */
    private static final double LONGEST_STEP_SECONDS = 3;

    /** The call's side. */
    interface Owner {

        boolean isCancelled();

        void decided(Decision decision);

        void withdrawn(Waits waits);

        /** With {@code first} the wait has just begun, and else its expected end has moved. */
        void expects(Decision.Waiting waiting, WaitEstimate expected, boolean first);
    }

    private final Owner owner;
    private final Ticker ticker;
    private final RequestThreads.@Nullable Serving serving;
    private final CallEvents events;
    private @Nullable Ticket ticket;
    private Decision.@Nullable Waiting waiting;
    private boolean holdsThread;
    private boolean over;
    private Refusal.@Nullable Reason noThread;

    AdmissionWait(Owner owner, Ticker ticker, RequestThreads.@Nullable Serving serving, CallEvents events) {
        this.owner = owner;
        this.ticker = ticker;
        this.serving = serving;
        this.events = events;
    }

    void begin(Ticket given) {
        Decision.Waiting begun;
        synchronized (this) {
            ticket = given;
            begun = waiting;
        }
        announce(given, begun);
    }

    @Override
    public void accept(Decision decision) {
        if (!(decision instanceof Decision.Waiting begun)) {
            finish();
            owner.decided(decision);
            return;
        }
        Ticket given;
        synchronized (this) {
            // Too many of the server's threads may wait already.
            if (serving != null && !over) {
                holdsThread = serving.startWaiting(begun.cappedTenant());
                noThread = holdsThread
                        ? null
                        : begun.cappedTenant() != null ? Refusal.Reason.TENANT_LIMIT : Refusal.Reason.QUEUE_FULL;
            }
            waiting = begun;
            given = ticket;
        }
        announce(given, begun);
    }

    private void announce(@Nullable Ticket given, Decision.@Nullable Waiting begun) {
        withdrawIfAsked();
        if (given != null && begun != null && events.hearsOfWaits()) {
            tell(given, begun, null, Moment.LONG_AGO);
        }
    }

    private void tell(Ticket given, Decision.Waiting begun, @Nullable WaitEstimate told, Moment toldEnd) {
        WaitEstimate expected = given.expected();
        if (expected == null) {
            return;
        }
        double seconds = Ticker.seconds(expected.duration());
        double step = Math.max(LEAST_MOVE_SECONDS, MOVE * seconds);
        Moment end = ticker.moment().plus(seconds);
        boolean moved = told == null
                || told.source() != expected.source()
                || (expected.cause() != null && told.cause() != expected.cause())
                || (seconds > 0 && Math.abs(end.since(toldEnd)) > step);
        if (moved) {
            owner.expects(begun, expected, told == null);
        }
        if (events.followsWaits()) {
            ticker.schedule(
                    Math.min(step, LONGEST_STEP_SECONDS),
                    () -> tell(given, begun, moved ? expected : told, moved ? end : toldEnd));
        }
    }

    void withdrawIfAsked() {
        Ticket given;
        Refusal.Reason mayNotWait;
        synchronized (this) {
            given = ticket;
            mayNotWait = noThread;
        }
        if (given != null && mayNotWait != null) {
            given.sendOrRefuse(mayNotWait);
        }
        Waits waits = given != null && owner.isCancelled() ? given.cancel() : null;
        if (waits != null) {
            finish();
            owner.withdrawn(waits);
        }
    }

    private synchronized void finish() {
        if (serving != null && holdsThread && !over) {
            serving.stopWaiting();
        }
        over = true;
    }
}
