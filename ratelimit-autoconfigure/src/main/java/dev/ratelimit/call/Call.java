package dev.ratelimit.call;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.CallOutcome.FallbackCause;
import dev.ratelimit.CallOutcome.Result;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Priority;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.Refusal;
import dev.ratelimit.TimeSource;
import dev.ratelimit.WaitCause;
import dev.ratelimit.admission.Permit;
import dev.ratelimit.admission.Ticker;
import dev.ratelimit.admission.Ticket;
import dev.ratelimit.admission.Waiter;
import dev.ratelimit.budget.Demand;
import dev.ratelimit.provider.Verdict;
import dev.ratelimit.retry.Retries;
import dev.ratelimit.retry.Safety;
import java.time.Instant;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/**
 * The attempt loop of one logical call: wait for admission, send, read the answer, then return or go round again.
 * It never blocks; a transport does the sending, and reports to the {@link Attempt} it was given.
 */
public final class Call extends Waiter {

    /** A client's side of the loop. */
    public interface Transport {
        void send(Attempt attempt);

        /** Waiting has ended with no further attempt: hand over the last answer, or refuse if there is none. */
        void giveUp(CallOutcome outcome);
    }

    final Engine engine;
    final CallRequest request;
    final boolean generation;
    final CallEvents events;

    private final Leg own;
    private final Safety safety;

    private @Nullable Transport transport;
    private @Nullable Retries retries;
    private final CallerContext context;
    private final RequestThreads.@Nullable Serving serving;
    private final AtomicBoolean holdsThread = new AtomicBoolean();

    /** The caller's thread, while it is inside {@link #start}. */
    private volatile @Nullable Thread starter;

    private boolean repeatedAfterBreak;
    private volatile @Nullable Attempt current;
    private volatile boolean cancelled;
    private boolean ended;
    private Leg last;
    private @Nullable Diagnosis diagnosis;
    private @Nullable Refusal refusal;
    private int attempts;
    private double firstSentAt;
    private double waited;

    Call(
            Engine engine,
            CallRequest request,
            ControlHeaders options,
            Demand demand,
            Leg own,
            Safety safety,
            boolean generation) {
        super(
                options.priority,
                options.tenant,
                options.key,
                demand,
                request.body() == null ? 0 : request.body().remaining(),
                engine.deadline(options));
        this.engine = engine;
        this.request = request;

        this.own = own;
        this.last = own;
        this.safety = safety;
        this.generation = generation;

        this.context = new CallerContext(engine.guard);
        this.serving = engine.requestThreads.current();
        this.events = new CallEvents(engine, own.spec.scope(), priority, request.parent());
    }

    public Priority priority() {
        return priority;
    }

    public Safety safety() {
        return safety;
    }

    public void start(Transport client) {
        transport = client;
        starter = Thread.currentThread();
        try {
            enqueue();
        } finally {
            starter = null;
        }
    }

    /** The caller has left. A waiting call is never sent, and a running one frees its slot. */
    public void cancel() {
        cancelled = true;
        if (engine.admission.withdraw(this)) {
            noteWait(last);
        }
        Attempt attempt = current;
        if (attempt != null) {
            attempt.close(false);
        }
        end(outcome(Result.CANCELLED));
    }

    void enqueue() {
        List<Ticket> tickets = tickets();
        if (!tickets.isEmpty()) {
            engine.admission.submit(this, tickets);
        } else {
            CallOutcome outcome = outcome(attempts == 0 ? Result.REFUSED : Result.FAILED);
            if (end(outcome)) {
                requireNonNull(transport).giveUp(outcome);
            }
        }
    }

    private List<Ticket> tickets() {
        List<Ticket> tickets = new ArrayList<>(1);
        collect(own, 0, tickets);
        return List.copyOf(tickets);
    }

    /** A call stands in the queue of every leg that is open to it, so each is kept busy whatever its quota. */
    private void collect(Leg leg, double from, List<Ticket> tickets) {
        if (!leg.closed) {
            tickets.add(new Ticket(
                    this,
                    leg.spec,
                    Math.max(from, leg.notBefore),
                    leg.hintUntil,
                    leg.afterFailure,
                    leg.trouble == null && leg.fallsBackOn(FallbackCause.OPEN_BREAKER)));
        }
        FallbackRule rule = leg.rule;
        if (rule == null || (leg.trouble == null && (leg.closed || !leg.fallsBackOn(FallbackCause.WAIT)))) {
            return;
        }
        double opensAt = from;
        if (leg.trouble == null) {
            double now = engine.ticker.now();
            double expected = Math.max(
                    leg.notBefore - now,
                    Ticker.seconds(engine.admission
                            .estimate(leg.spec, priority, tenant, demand)
                            .duration()));
            opensAt = expected > rule.waitAbove() ? from : Math.max(from, now) + rule.waitAbove();
        }
        for (Leg next : leg.alternatives) {
            next.cause = leg.trouble != null ? leg.trouble : FallbackCause.WAIT;
            collect(next, opensAt, tickets);
        }
    }

    @Override
    protected void granted(Ticket ticket, Permit permit) {
        resume(() -> send(ticket, permit));
    }

    private void send(Ticket ticket, Permit permit) {
        Leg leg = requireNonNull(own.find(ticket.spec()));
        noteWait(leg);
        Attempt attempt = new Attempt(this, leg, permit);
        current = attempt;
        if (cancelled) {
            attempt.close(false);
            return;
        }
        last = leg;
        refusal = null;
        firstSentAt = attempts++ == 0 ? engine.ticker.now() : firstSentAt;
        requireNonNull(transport).send(attempt);
    }

    @Override
    protected void refused(Ticket ticket, Refusal why) {
        resume(() -> close(ticket, why));
    }

    private void close(Ticket ticket, Refusal why) {
        Leg leg = requireNonNull(own.find(ticket.spec()));
        noteWait(leg);
        refusal = refusal == null || leg == last ? why : refusal;
        leg.closed = true;
        switch (why.reason()) {
            case BILLING, QUOTA -> leg.troubled(FallbackCause.QUOTA);
            case DEADLINE, NO_PROGRESS -> leg.troubled(FallbackCause.WAIT);
            default -> {}
        }
        boolean over = engine.ticker.now() >= deadline
                || EnumSet.of(
                                Refusal.Reason.QUEUE_FULL,
                                Refusal.Reason.SUPERSEDED,
                                Refusal.Reason.CANCELLED,
                                Refusal.Reason.SHUTDOWN)
                        .contains(why.reason());
        if (over) {
            refusal = why;
            own.closed = true;
            own.rule = null;
        }
        enqueue();
    }

    @Override
    protected void breakerOpen(Ticket ticket) {
        resume(() -> divert(ticket));
    }

    private void divert(Ticket ticket) {
        Leg leg = requireNonNull(own.find(ticket.spec()));
        noteWait(leg);
        leg.troubled(FallbackCause.OPEN_BREAKER);
        enqueue();
    }

    @Override
    protected void queued(Ticket ticket, WaitCause cause, @Nullable Double stated) {
        resume(() -> events.waiting(new RateLimitListener.Wait(
                ticket.spec().scope(), priority, key, cause, stated == null ? null : in(stated))));
    }

    @Override
    protected boolean listens() {
        return events.hasListeners() || serving != null;
    }

    private Instant in(double seconds) {
        return engine.ticker.clock().instant().plus(Ticker.duration(seconds));
    }

    private void noteWait(Leg leg) {
        double[] seconds = drainWaits();
        if (seconds != null) {
            for (double part : seconds) {
                waited += part;
            }
            events.trace(trace -> trace.waited(leg.spec.scope(), seconds));
        }
    }

    /** Notes an answer, and counts requests that the client repeated by itself. */
    void answered(Diagnosis answer, int requests) {
        diagnosis = answer;
        attempts += requests - 1;
    }

    /** After a failed attempt: the seconds until this leg is tried again (0 if only others are), or null to stop. */
    @Nullable
    Double plan(Leg leg, Verdict verdict, int requests, boolean broke) {
        Diagnosis answer = verdict.diagnosis();
        Diagnosis.Kind kind = answer.kind();
        retries = retries != null ? retries : new Retries(engine.settings.retry(), engine.random);
        Safety allowed = request.replayable().getAsBoolean() ? safety : Safety.ONE_SHOT;
        // Nothing has reached the caller, and most often the request never ran.
        boolean onceMore =
                broke && kind == Diagnosis.Kind.UNKNOWN_OUTCOME && allowed == Safety.GENERATION && !repeatedAfterBreak;
        repeatedAfterBreak |= onceMore;
        boolean again = onceMore || allowed.allowsRetry(answer, verdict.refillsSoon());
        boolean spent = kind == Diagnosis.Kind.BILLING || kind == Diagnosis.Kind.LONG_QUOTA;
        // An alternative that turns a request down must not cost the call its own provider.
        boolean elsewhere = spent
                || (leg != own
                        && answer.status() != null
                        && (kind == Diagnosis.Kind.PERMANENT || kind == Diagnosis.Kind.TOO_LARGE));
        if (!retries.failed(requests) || !(again || elsewhere)) {
            return null;
        }
        if (spent || kind == Diagnosis.Kind.CAPACITY) {
            leg.troubled(spent ? FallbackCause.QUOTA : FallbackCause.OVERLOAD);
        }
        if (kind == Diagnosis.Kind.UNKNOWN_OUTCOME) {
            // It may have run here, so it runs nowhere else.
            own.rule = leg == own ? null : own.rule;
            closeAllBut(own, leg);
        }
        leg.closed = !again;
        double delay = again ? backOff(leg, answer, retries) : 0;
        return tickets().isEmpty() ? null : leg.closed ? 0 : delay;
    }

    private static void closeAllBut(Leg leg, Leg kept) {
        leg.closed = leg != kept;
        leg.trouble = leg.closed && leg.trouble == null ? FallbackCause.WAIT : leg.trouble;
        leg.alternatives.forEach(next -> closeAllBut(next, kept));
    }

    private double backOff(Leg leg, Diagnosis answer, Retries policy) {
        double now = engine.ticker.now();
        double delay = policy.delay(answer, now - firstSentAt);
        double least = answer.hint() == null ? delay : Ticker.seconds(answer.hint());
        boolean late = now + least >= deadline;
        if (late || least > engine.admission.settings().patience(priority)) {
            refusal = new Refusal(
                    late ? Refusal.Reason.DEADLINE : Refusal.Reason.NO_PROGRESS,
                    in(least),
                    answer.hint() == null ? TimeSource.LOCAL_SCHEDULE : TimeSource.PROVIDER);
            leg.closed = true;
            leg.troubled(FallbackCause.WAIT);
        }
        // Jitter alone must not use up the deadline.
        leg.notBefore = now + Math.min(delay, (least + deadline - now) / 2);
        leg.hintUntil = answer.hint() == null ? 0 : now + least;
        leg.afterFailure = answer.kind().isOutage();
        return leg.notBefore - now;
    }

    @Nullable
    Reroute reroute(Leg leg) {
        return leg == own ? null : Fallbacks.reroute(request, own, leg);
    }

    /** Goes on with the call on the caller's thread while that is still in {@link #start}, and else on a clean one. */
    private void resume(Runnable step) {
        if (starter == Thread.currentThread()) {
            step.run();
        } else {
            engine.ticker.dispatch(() -> context.run(step));
        }
    }

    /** Runs a send with the caller's context and this call's observation. */
    void inContext(Runnable send) {
        context.run(() -> events.observing(send));
    }

    int attempts() {
        return attempts;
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
                result == Result.FAILED && refusal == null && diagnosis != null && safety.leavesToClient(diagnosis));
    }

    /** Reports the outcome, unless one has been. */
    boolean end(CallOutcome outcome) {
        synchronized (this) {
            if (ended) {
                return false;
            }
            ended = true;
        }
        events.ended(outcome, key);
        return true;
    }
}
