package dev.ratelimit.internal.call;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.CallOutcome.FallbackCause;
import dev.ratelimit.CallOutcome.Result;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.Refusal;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.WaitEstimate;
import dev.ratelimit.internal.admission.Decision;
import dev.ratelimit.internal.admission.Permit;
import dev.ratelimit.internal.admission.Request;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.admission.Waits;
import dev.ratelimit.internal.budget.Demand;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.learning.Answer;
import dev.ratelimit.internal.provider.Inspection;
import dev.ratelimit.internal.provider.RequestTraits;
import dev.ratelimit.internal.retry.Next;
import dev.ratelimit.internal.retry.Safety;
import dev.ratelimit.internal.retry.Setback;
import java.net.URI;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The attempt loop of one logical call: wait for admission, send, read the answer, then return or go round again.
 * It never blocks; a transport does the sending, and reports to the {@link Attempt} it was given.
 */
public final class Call {

    /** A client's side of the loop. */
    public interface Transport {

        void send(Attempt attempt);

        /** Waiting has ended with no further attempt: hand over the last answer, or refuse if there is none. */
        void giveUp(CallOutcome outcome);

        /** Whether a retry policy of the client's own, or of a library above it, hears of an attempt that fails now. */
        default boolean retriesByItself() {
            return false;
        }
    }

    /** Refusals that end the call, wherever else it might have gone. */
    private static final Set<Refusal.Reason> FINAL = EnumSet.of(
            Refusal.Reason.QUEUE_FULL,
            Refusal.Reason.SUPERSEDED,
            Refusal.Reason.CANCELLED,
            Refusal.Reason.SHUTDOWN,
            Refusal.Reason.TENANT_LIMIT);

    final Engine engine;
    private final boolean runsModel;
    final CallEvents events;

    /** Null if no cap counts the call, and nobody listens. */
    final @Nullable Bill bill;

    private final long number;
    private volatile CallRequest request;
    private final Request.Terms terms;
    private final Destinations destinations;
    private final Safety safety;
    private final Backoff backoff;

    /** Whether its caller holds a web request or a transaction. */
    private final boolean attended;

    private final CallerContext context;
    private final RequestThreads.@Nullable Serving serving;

    private @Nullable Transport transport;

    /** The caller's thread, while it is inside {@link #start}. */
    private volatile @Nullable Thread starter;

    private volatile @Nullable AdmissionWait wait;
    private volatile @Nullable Attempt current;
    private volatile boolean cancelled;
    private boolean ended;
    private final List<Setback> setbacks = new ArrayList<>(0);
    private boolean clientMayRetry;
    private int replacedRetries;

    private Destination last;
    private @Nullable Diagnosis diagnosis;
    private @Nullable Refusal refusal;
    private int attempts;

    private double waited;

    Call(
            Engine engine,
            CallRequest request,
            ControlHeaders options,
            Demand demand,
            Destination own,
            Safety safety,
            boolean runsModel) {
        this.engine = engine;
        this.request = request;
        this.destinations = new Destinations(own, engine.settings.pricing());
        this.last = own;
        this.safety = safety;
        this.backoff = new Backoff(engine);
        this.attended = options.inWebRequest || options.inTransaction;
        this.runsModel = runsModel;
        this.number = engine.nextCall();
        this.serving = engine.requestThreads.current();

        this.terms = engine.terms(
                options,
                own,
                demand,
                request.body() == null ? 0 : request.body().remaining(),
                request.pool());
        this.context = new CallerContext(engine.guard);
        this.events = new CallEvents(engine, own.spec.scope(), options, request.parent());
        this.bill = terms.capped().isEmpty() && !events.hearsOfUsage() ? null : new Bill(demand);
    }

    public Priority priority() {
        return terms.priority();
    }

    public Safety safety() {
        return safety;
    }

    Demand demand() {
        return terms.demand();
    }

    /** The client would have tried so many more times after an unknown outcome, had its retries not been switched off. */
    public void replacesRetries(int retries) {
        replacedRetries = retries;
    }

    public void start(Transport client) {
        transport = client;
        starter = Thread.currentThread();
        try {
            CompletableFuture<Void> plan =
                    safety == Safety.OBSERVED ? null : engine.awaitedPlan(terms, events.tenantText());
            if (plan == null || plan.isDone() || (serving != null && !serving.startWaiting(null))) {
                enqueue();
            } else {
                enqueueAfter(plan.copy());
            }
        } finally {
            starter = null;
        }
    }

    /** A wait for the tenant's plan holds a web thread as any other does, and ends before the deadline. */
    private void enqueueAfter(CompletableFuture<Void> plan) {
        Runnable stopTimer =
                engine.ticker.schedule(terms.deadline().since(engine.ticker.moment()) / 2, () -> plan.complete(null));
        plan.thenRun(() -> {
            stopTimer.run();
            if (serving != null) {
                serving.stopWaiting();
            }
            resume(this::enqueue);
        });
    }

    /** The caller has left. A waiting call is never sent, and a running one frees its slot. */
    public void cancel() {
        cancelled = true;
        AdmissionWait waiting = wait;
        if (waiting != null) {
            waiting.withdrawIfAsked();
        }
        Attempt attempt = current;
        if (attempt != null) {
            attempt.cancel();
        }
        end(outcome(Result.CANCELLED));
    }

    void enqueue() {
        List<Request.Target> targets = targets();
        if (safety == Safety.OBSERVED) {
            send(last, engine.admission.observe(new Request(number, terms, 0, targets)));
            return;
        }
        if (targets.isEmpty()) {
            CallOutcome outcome = outcome(attempts == 0 ? Result.REFUSED : Result.FAILED);
            if (end(outcome)) {
                requireNonNull(transport).giveUp(outcome);
            }
        } else if (!cancelled) {
            events.moved(attempts == 0 ? WorkItem.Stage.QUEUED : WorkItem.Stage.QUEUED_AGAIN, last.spec.scope());
            AdmissionWait next = new AdmissionWait(new Waiting(), engine.ticker, serving, events);
            wait = next;
            next.begin(engine.admission.acquire(new Request(number, terms, attempts, targets), next));
        }
    }

    private List<Request.Target> targets() {
        destinations.learnOfOutage(place -> engine.admission.isFailing(place.spec.scope()));
        return destinations.targets(
                place -> Ticker.seconds(
                        engine.admission.estimate(place.spec.scope(), terms).duration()),
                isHurried(),
                engine.ticker.moment());
    }

    /** Whether the caller must hear of an outage within seconds. Only a batch waits for a host that has never answered. */
    private boolean isHurried() {
        return terms.priority() != Priority.BACKGROUND && (attended || !destinations.own().endpoint.reached);
    }

    private final class Waiting implements AdmissionWait.Owner {

        @Override
        public boolean isCancelled() {
            return cancelled;
        }

        @Override
        public void decided(Decision decision) {
            resume(() -> Call.this.decided(decision));
        }

        @Override
        public void withdrawn(Waits waits) {
            noteWait(last, waits);
        }

        @Override
        public void expects(Decision.Waiting waiting, WaitEstimate expected, boolean first) {
            WaitCause cause = first ? waiting.cause() : requireNonNullElse(expected.cause(), waiting.cause());
            resume(() -> events.waiting(waiting.spec().scope(), cause, expected, first));
        }
    }

    /** Goes on with the call on the caller's thread while that is still in {@link #start}, and else on a clean one. */
    private void resume(Runnable step) {
        if (starter == Thread.currentThread()) {
            step.run();
        } else {
            engine.ticker.dispatch(() -> context.run(step));
        }
    }

    private void decided(Decision decision) {

        Destination place = destinations.find(decision.spec());
        switch (decision) {
            case Decision.Granted granted -> {
                noteWait(place, granted.waits());
                events.moved(WorkItem.Stage.SENT, place.spec.scope());
                if (place.moves()) {
                    granted.permit().giveBack();
                    enqueue();
                } else {
                    send(place, granted.permit());
                }
            }
            case Decision.Refused refused -> {
                noteWait(place, refused.waits());
                close(place, refused.refusal());
                enqueue();
            }
            case Decision.Outage outage -> {
                noteWait(place, outage.waits());
                place.down = true;
                destinations.troubled(place, FallbackCause.OPEN_BREAKER);
                enqueue();
            }
            case Decision.Waiting _ -> {}
        }
    }

    private void send(Destination place, Permit permit) {
        if (cancelled) {
            permit.giveBack();
            return;
        }
        Attempt attempt = new Attempt(this, place, permit);
        current = attempt;
        if (cancelled) {
            attempt.close(Attempt.Body.OPEN);
            return;
        }
        last = place;
        refusal = null;
        clientMayRetry = false;
        attempts++;
        engine.settings.pricing().check(place.addressee.model(), terms.capped());
        backoff.sent();
        attempt.handOver(requireNonNull(transport));
    }

    private void close(Destination place, Refusal why) {
        refusal = refusal == null || place == last ? why : refusal;
        place.closed = true;
        destinations.troubled(
                place,
                why.reason() == Refusal.Reason.BILLING || why.reason() == Refusal.Reason.QUOTA
                        ? FallbackCause.QUOTA
                        : FallbackCause.WAIT);
        if (FINAL.contains(why.reason()) || !terms.deadline().isAfter(engine.ticker.moment())) {
            refusal = why;
            destinations.closeAll();
        }
    }

    private void noteWait(Destination place, Waits waits) {
        if (waits.total() > 0) {
            waited += waits.total();
            events.trace(trace -> trace.waited(place.spec.scope(), waits));
        }
    }

    RequestTraits asked(Destination place) {
        return new RequestTraits(
                runsModel, place.addressee.model(), Inspection.FAST.equals(place.addressee.variant()), request.body());
    }

    /** An answer has gone to the caller, who may read it for a long time. */
    void forgetBody() {
        request = request.withoutBody();
    }

    /** Notes an answer, and counts requests that the client repeated by itself. */
    void answered(Diagnosis answer, int requests) {
        diagnosis = answer;
        attempts += requests - 1;
    }

    /** The client's side of a setback. A policy that hears of it only once the response is the caller's is none. */
    Setback.Client client(boolean beforeResponse) {
        return new Setback.Client(
                request.replayable().getAsBoolean(),
                beforeResponse && requireNonNull(transport).retriesByItself(),
                replacedRetries);
    }

    Setback.Place place(Destination place, Diagnosis answer) {
        return new Setback.Place(
                place.spec.scope(),
                place != destinations.own(),
                destinations.hasMemberBesides(place),
                Answer.rejectsKeyOrModel(answer));
    }

    /** Whether it waits for the end of what an answer reports, where another call would fail. */
    boolean waitsOut(Answer answer) {
        return answer.isSpent()
                && answer.diagnosis().reach() != Diagnosis.Reach.CALL
                && terms.waitsOut()
                        .contains(
                                answer.diagnosis().kind() == Diagnosis.Kind.BILLING
                                        ? Refusal.Reason.BILLING
                                        : Refusal.Reason.QUOTA);
    }

    /** After a failed attempt: the seconds until this place is tried again (0 if only others are), or null to stop. */
    @Nullable
    Double plan(Destination place, Setback setback, int requests, Permit permit) {
        Next next = Next.after(setback, setbacks, safety);
        setbacks.add(setback);
        clientMayRetry = safety.leavesToClient(setback);
        if (next == Next.STOP) {
            return null;
        }
        Double delay = next == Next.OTHER_MEMBER || destinations.costsNoAttempt(place, setback)
                ? (Double) Backoff.hintSeconds(setback.answer())
                : setback.waitsForReturn()
                        ? backoff.whileSpent(setback, terms)
                        : backoff.afterFailure(setback.answer(), requests, permit, isHurried());
        // We sent a probe in the belief that it would be refused, so its refusal does not end the call.
        if (delay == null
                && permit.probesLimit()
                && !setback.waitsForReturn()
                && (!setback.kind().isOutage() || setback.kind() == Diagnosis.Kind.CAPACITY)) {
            delay = Backoff.hintSeconds(setback.answer());
        }
        // A quota that is back too late ends the call only where it has nowhere else to go.
        if (delay == null && setback.waitsForReturn()) {
            next = Next.ELSEWHERE;
            delay = 0.0;
        }
        if (delay == null) {
            return null;
        }
        destinations.learn(place, setback, next);
        double seconds = place.closed ? 0 : backOff(place, setback.answer(), delay);
        return targets().isEmpty() ? null : place.closed ? 0 : seconds;
    }

    private double backOff(Destination place, Diagnosis answer, double delay) {
        Moment now = engine.ticker.moment();
        double least = answer.hint() == null ? delay : Ticker.seconds(answer.hint());
        double left = terms.deadline().since(now);
        if (least >= left
                || (terms.patience() != Priority.BACKGROUND
                        && least > engine.admission.settings().patience(terms.patience()))) {
            refusal = new Refusal(
                    least >= left ? Refusal.Reason.DEADLINE : Refusal.Reason.NO_PROGRESS,
                    engine.ticker.clock().instant().plus(Ticker.duration(least)),
                    answer.hint() == null ? TimeSource.LOCAL_SCHEDULE : TimeSource.PROVIDER,
                    engine.admission.settings().zone());
            place.closed = true;
            destinations.troubled(place, FallbackCause.WAIT);
        }
        // Jitter alone must not use up the deadline.
        place.notBefore = now.plus(Math.min(delay, (least + left) / 2));
        place.hintUntil = answer.hint() == null ? Moment.LONG_AGO : now.plus(least);
        place.afterFailure = answer.kind().isOutage();
        return place.notBefore.since(now);
    }

    URI uri() {
        return request.uri();
    }

    @Nullable
    Reroute reroute(Destination place) {
        return place == destinations.own() ? null : Rewriting.reroute(request, destinations.own(), place);
    }

    /** Runs a send with the caller's context and this call's observation. */
    void inContext(Runnable send) {
        context.run(() -> events.observing(send));
    }

    CallOutcome outcome(Result result) {
        return new CallOutcome(
                result,
                last.spec.scope(),
                last.spec.baseUrl(),
                attempts,
                Ticker.duration(waited),
                diagnosis,
                refusal,
                last.cause,
                safety == Safety.OBSERVED || (result == Result.FAILED && refusal == null && clientMayRetry));
    }

    /** Reports the outcome, unless one has been. */
    boolean end(CallOutcome outcome) {
        synchronized (this) {
            if (ended) {
                return false;
            }
            ended = true;
        }

        if (outcome.result() == Result.FAILED && attempts > 1 && !outcome.clientMayRetry()) {
            engine.repeats.failed(request, engine.ticker.moment());
        }
        events.ended(outcome, bill);
        return true;
    }
}
