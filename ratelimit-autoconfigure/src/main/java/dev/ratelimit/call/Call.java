package dev.ratelimit.call;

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
import dev.ratelimit.admission.Decision;
import dev.ratelimit.admission.Permit;
import dev.ratelimit.admission.Request;
import dev.ratelimit.admission.ScopeSpec;
import dev.ratelimit.admission.Ticker;
import dev.ratelimit.admission.Waits;
import dev.ratelimit.budget.Demand;
import dev.ratelimit.budget.Moment;
import dev.ratelimit.budget.Usage;
import dev.ratelimit.provider.Asked;
import dev.ratelimit.provider.Inspection;
import dev.ratelimit.provider.Verdict;
import dev.ratelimit.retry.Retries;
import dev.ratelimit.retry.Safety;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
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
    }

    /** Refusals that end the call, wherever else it might have gone. */
    private static final Set<Refusal.Reason> FINAL = EnumSet.of(
            Refusal.Reason.QUEUE_FULL, Refusal.Reason.SUPERSEDED, Refusal.Reason.CANCELLED, Refusal.Reason.SHUTDOWN);

    final Engine engine;
    private final boolean runsModel;
    final CallEvents events;

    private final long number;
    private volatile CallRequest request;
    private final Request.Terms terms;
    private final Destinations destinations;
    private final Safety safety;
    private final @Nullable TenantPermit tenant;
    private final CallerContext context;
    private final RequestThreads.@Nullable Serving serving;

    private @Nullable Transport transport;
    private @Nullable Retries retries;

    /** The caller's thread, while it is inside {@link #start}. */
    private volatile @Nullable Thread starter;

    private volatile @Nullable AdmissionWait wait;
    private volatile @Nullable Attempt current;
    private volatile boolean cancelled;
    private boolean ended;
    private boolean repeatedAfterBreak;
    private boolean wasForbidden;
    private Destination last;
    private @Nullable Diagnosis diagnosis;
    private @Nullable Refusal refusal;
    private int attempts;
    private Moment firstSentAt = Moment.NEVER;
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
        this.destinations = new Destinations(own);
        this.last = own;
        this.safety = safety;
        this.runsModel = runsModel;
        this.number = engine.nextCall();
        this.serving = engine.requestThreads.current();
        this.tenant = safety == Safety.OBSERVED ? null : tenantPermit(engine, options);
        this.terms = new Request.Terms(
                options.rank(),
                requireNonNullElse(options.priority, Priority.NORMAL),
                options.tenant,
                options.key,
                demand,
                request.body() == null ? 0 : request.body().remaining(),
                engine.deadline(options),
                request.pool());
        this.context = new CallerContext(engine.guard);
        this.events = new CallEvents(engine, own.spec.scope(), options, request.parent());
    }

    private static @Nullable TenantPermit tenantPermit(Engine engine, ControlHeaders options) {
        ScopeSpec caps = engine.settings.tenants().spec(options.tenant);
        return caps == null ? null : new TenantPermit(caps);
    }

    public Priority priority() {
        return terms.priority();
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
        AdmissionWait waiting = wait;
        if (waiting != null) {
            waiting.withdrawIfAsked();
        }
        Attempt attempt = current;
        if (attempt != null) {
            attempt.close(false);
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
            AdmissionWait next = new AdmissionWait(new Waiting(), engine.ticker, serving, events);
            wait = next;
            next.begin(engine.admission.acquire(
                    waitsForTenant()
                            ? new Request(
                                    number,
                                    terms.withoutConnection(),
                                    0,
                                    List.of(requireNonNull(tenant).target()))
                            : new Request(number, terms, attempts, targets),
                    next));
        }
    }

    private boolean waitsForTenant() {
        return tenant != null && !tenant.isHeld();
    }

    private List<Request.Target> targets() {
        return destinations.targets(
                place -> Ticker.seconds(engine.admission
                        .estimate(place.spec.scope(), terms.priority(), terms.tenant(), terms.demand())
                        .duration()),
                engine.ticker.moment());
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
            if (cancelled) {
                noteWait(last, waitsForTenant() ? waits.allFor(WaitCause.TENANT_LIMIT) : waits);
            } else {
                decided(new Decision.Refused(
                        waitsForTenant() ? requireNonNull(tenant).spec : last.spec,
                        waits,
                        Refusal.of(Refusal.Reason.QUEUE_FULL)));
            }
        }

        @Override
        public void expects(Decision.Waiting waiting, WaitEstimate expected, boolean first) {
            boolean capped = waiting.spec().isTenant();
            WaitCause cause = capped
                    ? WaitCause.TENANT_LIMIT
                    : first ? waiting.cause() : requireNonNullElse(expected.cause(), waiting.cause());
            resume(() -> events.waiting((capped ? last.spec : waiting.spec()).scope(), cause, expected, first));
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

    private void decidedForTenant(TenantPermit caps, Decision decision) {
        if (decision instanceof Decision.Granted granted) {
            noteWait(last, granted.waits().allFor(WaitCause.TENANT_LIMIT));
            caps.granted(granted.permit());
        } else if (decision instanceof Decision.Refused refused) {
            noteWait(last, refused.waits().allFor(WaitCause.TENANT_LIMIT));
            Refusal why = refused.refusal();
            refusal = FINAL.contains(why.reason())
                    ? why
                    : new Refusal(Refusal.Reason.TENANT_LIMIT, why.retryAt(), why.source());
            destinations.closeAll();
        }
        enqueue();
    }

    private void decided(Decision decision) {
        if (tenant != null && decision.spec().isTenant()) {
            decidedForTenant(tenant, decision);
            return;
        }
        Destination place = destinations.find(decision.spec());
        switch (decision) {
            case Decision.Granted granted -> {
                noteWait(place, granted.waits());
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
                place.troubled(FallbackCause.OPEN_BREAKER);
                enqueue();
            }
            case Decision.Waiting _ -> {}
        }
    }

    private void send(Destination place, Permit permit) {
        Attempt attempt = new Attempt(this, place, permit);
        current = attempt;
        if (cancelled) {
            attempt.close(false);
            return;
        }
        last = place;
        refusal = null;
        attempts++;
        firstSentAt = firstSentAt.orEarlier(engine.ticker.moment());
        requireNonNull(transport).send(attempt);
    }

    private void close(Destination place, Refusal why) {
        refusal = refusal == null || place == last ? why : refusal;
        place.closed = true;
        place.troubled(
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

    Asked asked(Destination place) {
        return new Asked(
                runsModel, place.addressee.model(), Inspection.FAST.equals(place.addressee.variant()), request.body());
    }

    /** An answer has gone to the caller, who may read it for a long time. */
    void forgetBody() {
        request = request.withoutBody();
    }

    /** Nobody reads the answer, and nobody may ever close it. */
    void abandoned() {
        if (tenant != null) {
            tenant.ended(outcome(Result.CANCELLED), engine.ticker.moment());
        }
    }

    void used(@Nullable Usage usage) {
        if (tenant != null) {
            tenant.used(usage);
        }
    }

    /** Notes an answer, and counts requests that the client repeated by itself. */
    void answered(Diagnosis answer, int requests) {
        diagnosis = answer;
        attempts += requests - 1;
    }

    /** After a failed attempt: the seconds until this place is tried again (0 if only others are), or null to stop. */
    @Nullable
    Double plan(Destination place, Verdict verdict, int requests, boolean broke, Moment lastAccepted) {
        Diagnosis answer = verdict.diagnosis();
        Diagnosis.Kind kind = answer.kind();
        if (safety == Safety.OBSERVED) {
            return null;
        }
        Safety allowed = request.replayable().getAsBoolean() ? safety : Safety.ONE_SHOT;
        // Nothing has reached the caller, and most often the request never ran.
        boolean onceMore =
                broke && kind == Diagnosis.Kind.UNKNOWN_OUTCOME && allowed == Safety.GENERATION && !repeatedAfterBreak;
        repeatedAfterBreak |= onceMore;
        boolean again = onceMore || allowed.allowsRetry(answer, verdict.refillsSoon());
        boolean spent = kind == Diagnosis.Kind.BILLING || kind == Diagnosis.Kind.LONG_QUOTA;
        // An alternative that turns a request down must not cost the call its own provider.
        boolean turnedDown = place != destinations.own()
                && answer.status() != null
                && (kind == Diagnosis.Kind.PERMANENT || kind == Diagnosis.Kind.TOO_LARGE);
        // A 403 may be about the key or about this request, so one other member is asked.
        boolean forbidden = Integer.valueOf(403).equals(answer.status()) && kind == Diagnosis.Kind.PERMANENT;
        boolean doubtful = forbidden && !wasForbidden;
        wasForbidden |= forbidden;
        if (allowed != Safety.ONE_SHOT
                && !again
                && (spent || doubtful || place.isRejected(answer))
                && destinations.hasMemberBesides(place)) {
            // Each member is passed over only once, so this needs no attempt of the policy's.
            place.closed = true;
            return 0.0;
        }
        if (turnedDown && place.pooled) {
            destinations.leavePool();
        }
        boolean elsewhere = spent || turnedDown;
        // A rate window that has let later calls through need not be sat out.
        double shutFor = lastAccepted.isAfter(firstSentAt)
                ? Double.POSITIVE_INFINITY
                : engine.ticker.moment().since(firstSentAt);
        // The policy is asked only about what is safe. It may be the application's, and one that throws says no.
        Double delay = !(again || elsewhere)
                ? null
                : engine.guard.get(Retries.class, () -> {
                    Retries policy = retries != null ? retries : new Retries(engine.settings.retry(), engine.random);
                    retries = policy;
                    return policy.failed(answer, requests) ? (Double) policy.delay(answer, shutFor) : null;
                });
        if (delay == null) {
            return null;
        }
        if (spent || kind == Diagnosis.Kind.CAPACITY) {
            place.troubled(spent ? FallbackCause.QUOTA : FallbackCause.OVERLOAD);
        }
        if (kind == Diagnosis.Kind.UNKNOWN_OUTCOME) {
            destinations.keepOnly(place);
        }
        // A member that is down always has room, and would take all the call's attempts.
        boolean down = kind.isOutage() && (++place.outages > 1 || broke) && destinations.hasMemberBesides(place);
        place.closed = !again || down;
        double seconds = !place.closed ? backOff(place, answer, delay) : 0;
        return targets().isEmpty() ? null : place.closed ? 0 : seconds;
    }

    private double backOff(Destination place, Diagnosis answer, double delay) {
        Moment now = engine.ticker.moment();
        double least = answer.hint() == null ? delay : Ticker.seconds(answer.hint());
        double left = terms.deadline().since(now);
        if (least >= left || least > engine.admission.settings().patience(terms.patience())) {
            refusal = new Refusal(
                    least >= left ? Refusal.Reason.DEADLINE : Refusal.Reason.NO_PROGRESS,
                    engine.ticker.clock().instant().plus(Ticker.duration(least)),
                    answer.hint() == null ? TimeSource.LOCAL_SCHEDULE : TimeSource.PROVIDER);
            place.closed = true;
            place.troubled(FallbackCause.WAIT);
        }
        // Jitter alone must not use up the deadline.
        place.notBefore = now.plus(Math.min(delay, (least + left) / 2));
        place.hintUntil = answer.hint() == null ? Moment.LONG_AGO : now.plus(least);
        place.afterFailure = answer.kind().isOutage();
        return place.notBefore.since(now);
    }

    @Nullable
    Reroute reroute(Destination place) {
        return place == destinations.own() ? null : Fallbacks.reroute(request, destinations.own(), place);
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
                safety == Safety.OBSERVED
                        || (result == Result.FAILED
                                && refusal == null
                                && diagnosis != null
                                && safety.leavesToClient(diagnosis)));
    }

    /** Reports the outcome, unless one has been. */
    boolean end(CallOutcome outcome) {
        synchronized (this) {
            if (ended) {
                return false;
            }
            ended = true;
        }
        if (tenant != null) {
            tenant.ended(outcome, engine.ticker.moment());
        }
        if (outcome.result() == Result.FAILED && attempts > 1 && !outcome.clientMayRetry()) {
            engine.repeats.failed(request, engine.ticker.moment());
        }
        events.ended(outcome, terms.key());
        return true;
    }
}
