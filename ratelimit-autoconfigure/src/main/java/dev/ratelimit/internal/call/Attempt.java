package dev.ratelimit.internal.call;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.CallOutcome.Result;
import dev.ratelimit.Diagnosis;
import dev.ratelimit.Scope;
import dev.ratelimit.internal.admission.Permit;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.budget.Usage;
import dev.ratelimit.internal.learning.Answer;
import dev.ratelimit.internal.provider.BodyWatch;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.provider.ResponseHead;
import dev.ratelimit.internal.provider.Verdict;
import dev.ratelimit.internal.retry.Delivery;
import dev.ratelimit.internal.retry.Safety;
import dev.ratelimit.internal.retry.Setback;
import java.util.Arrays;
import java.util.concurrent.CancellationException;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * One request on the wire. The transport reports the head, then the first bytes for as long as they are wanted,
 * then asks for a decision. If the response goes to the caller with its body still open, the rest goes through
 * {@link #pass} and ends with {@link #close}. Only {@code close} may be called from another thread.
 */
public final class Attempt {

    /** An error page is held whole up to this size, so that it can still be handed over after a vain wait. */
    private static final int ERROR_BYTES = 256 * 1024;

    private static final double ERROR_SECONDS = 10;
    /** A body that nobody reads may have ended long ago, so it holds up other calls for a connection only briefly. */
    private static final int UNREAD_CONNECTION_SECONDS = 1;

    /** It may still count against the provider's cap on running calls, so that slot is kept for longer. */
    private static final int UNREAD_SLOT_SECONDS = 120;

    private static final int SEE_OTHER = 303;
    private static final byte[] NOTHING = {};

    /** How reading stood when the decision was due. */
    public enum Body {
        OPEN,
        ENDED,
        CUT
    }

    /**
     * What the transport does next.
     *
     * @param retry discard the response, then call {@link #retry}
     * @param outcome for the response's header; null for a first attempt's success
     */
    public record Decision(boolean retry, @Nullable CallOutcome outcome) {}

    private static final Decision PLAIN = new Decision(false, null);
    private static final Decision RETRY = new Decision(true, null);

    private final Call call;
    private final Destination destination;
    private final Permit permit;
    private final AtomicBoolean finished = new AtomicBoolean();
    private @Nullable BodyWatch watch;
    private int status;
    private int requests = 1;
    private Moment receivedAt = Moment.NEVER;
    private volatile Runnable stopWatching = () -> {};
    private byte[] held = NOTHING;
    private int heldLength;
    private boolean heldWhole;
    private volatile boolean delivered;
    private volatile boolean handedOver;
    private volatile boolean billed;
    private boolean broke;
    private boolean failedUnsent;
    private volatile Delivery delivery = Delivery.UNKNOWN;

    /** The answer is about another scope than the permit's, and must teach that nothing. */
    private boolean misplaced;

    Attempt(Call call, Destination destination, Permit permit) {
        this.call = call;
        this.destination = destination;
        this.permit = permit;
    }

    /** The request for an alternative; null to send the caller's own. */
    public @Nullable Reroute reroute() {
        return call.reroute(destination);
    }

    public Scope scope() {
        return destination.spec.scope();
    }

    void handOver(Call.Transport transport) {
        handedOver = true;
        transport.send(this);
    }

    /** Charges the attempt. It costs tokens if the caller {@code got} some of an answer, or has left while that was being made. */
    private void bill(boolean got) {
        if (call.bill == null) {
            return;
        }
        Bill.Tokens tokens;
        synchronized (this) {
            tokens = !got || !isSent() || status >= 300
                    ? Bill.Tokens.NONE
                    : watch == null
                            ? Bill.Tokens.ofPrompt(call.demand())
                            : Bill.Tokens.of(watch, call.demand(), permit.cost().output());
        }
        call.bill.attempted(permit, call.engine.settings.pricing().of(destination.addressee.model()), tokens, isSent());
        billed = true;
    }

    /** The caller has left. Another thread may be finishing the attempt just now, and must not be too late for the call's bill. */
    void cancel() {
        close(Body.OPEN);
        if (!billed) {
            bill(true);
        }
    }

    private boolean isSent() {
        return handedOver && delivery != Delivery.UNSENT;
    }

    /**
     * Notes how far the request has got, for a transport that can see that.
     *
     * @throws CancellationException if the attempt has failed as unsent, and so may have been made again
     */
    public void reached(Delivery stage) {
        synchronized (this) {
            if (failedUnsent) {
                throw new CancellationException("The request is no longer wanted");
            }
            delivery = delivery == Delivery.CARRIED_OUT ? delivery : stage;
        }
        if (stage == Delivery.UNSENT) {
            permit.waitsInClient();
        }
    }

    /** The client has a connection, and puts the request on it. A transport that has said it was unsent must say this too. */
    public void leaves(@Nullable Executor eventLoop) {
        permit.leaves(eventLoop);
    }

    /** The client no longer counts this request against the calls that it runs at once. */
    public void leaveConnection() {
        permit.leaveConnection();
    }

    /** Sends with the call's observation in place. */
    public void inContext(Runnable send) {
        call.events.observing(send);
    }

    /**
     * Takes the response's head; true if its body is wanted before a decision.
     *
     * @param wireRequests how many requests the client made for it
     */
    public boolean head(int responseStatus, HeaderView headers, int wireRequests) {
        ResponseHead head = new ResponseHead(responseStatus, headers, call.engine.ticker.clock());
        BodyWatch created = new BodyWatch(destination.endpoint.limits, head, call.asked(destination));
        if (call.bill != null) {
            created.countText();
        }
        misplaced = destination.movesAfter(head);
        synchronized (this) {
            watch = created;
        }
        status = responseStatus;
        destination.endpoint.reached = true;
        reached(isRedirectedElsewhere() && status <= SEE_OTHER ? Delivery.CARRIED_OUT : Delivery.SENT);
        requests = wireRequests;
        receivedAt = call.engine.ticker.moment();
        return created.reads() && holdSeconds() > 0 && call.safety() != Safety.OBSERVED;
    }

    /** Its caller has never heard of this destination, and can do nothing with its redirect. */
    private boolean isRedirectedElsewhere() {
        return status / 100 == 3 && destination.alternative != null;
    }

    /** How long the body may be waited for. A JSON answer is of no use until it is whole, so it has no bound. */
    public double holdSeconds() {
        return status >= 400
                ? ERROR_SECONDS
                : isStream() ? call.engine.settings.holdSeconds() : Double.POSITIVE_INFINITY;
    }

    boolean isStream() {
        return requireNonNull(watch).isStream();
    }

    /** Keeps bytes back from the caller; true if more are wanted. */
    public boolean hold(byte[] bytes, int offset, int length) {
        if (heldLength + length > held.length) {
            held = Arrays.copyOf(held, Math.max(heldLength + length, 2 * heldLength));
        }
        System.arraycopy(bytes, offset, held, heldLength, length);
        heldLength += length;
        pass(bytes, offset, length);
        BodyWatch body = requireNonNull(watch);
        return heldLength < (status >= 400 ? ERROR_BYTES : call.engine.settings.holdBytes())
                && !body.sawOutput()
                && !body.sawError();
    }

    /** The bytes that were kept back. */
    public byte[] held() {
        held = held.length == heldLength ? held : Arrays.copyOf(held, heldLength);
        return held;
    }

    /** Whether {@link #held} is all there is to this answer. */
    public boolean heldWhole() {
        return heldWhole;
    }

    /** Whether {@link #pass} has any use for the bytes. */
    public boolean watches() {
        return requireNonNull(watch).reads();
    }

    public synchronized void pass(byte[] bytes, int offset, int length) {
        if (!finished.get()) {
            requireNonNull(watch).feed(bytes, offset, length);
        }
    }

    /** The body could not be read to its end. */
    public Body cut(Throwable failure) {
        broke = WireFailure.isBreak(failure);
        return Body.CUT;
    }

    /** {@code untouched} tells whether the caller has left an open body alone since it was last asked. */
    public Decision decide(Body body, BooleanSupplier untouched) {
        BodyWatch seen = requireNonNull(watch);
        Verdict verdict = verdict(body != Body.OPEN, body == Body.CUT);
        if (body == Body.ENDED && seen.isUnfinished() && !seen.sawOutput()) {
            broke = true;
            verdict = verdict(true, true);
        }
        heldWhole = body == Body.ENDED || seen.sawError();
        boolean success = verdict.diagnosis().kind() == Diagnosis.Kind.SUCCESS;
        if ((success || call.safety() == Safety.OBSERVED) && body == Body.OPEN) {
            call.answered(verdict.diagnosis(), requests);
            requests = 1;
            delivered = true;
            call.forgetBody();
            seen.forgetRequest();
            if (success) {
                permit.opened((misplaced ? verdict.withoutLimits() : verdict).answer(receivedAt, null));
            }
            watchReader(untouched, 0);
            return delivery(call.outcome(Result.SUCCEEDED));
        }
        CallOutcome outcome = finish(
                verdict,
                success
                        ? Result.SUCCEEDED
                        : seen.sawOutput() && seen.isStream() ? Result.INTERRUPTED_AFTER_OUTPUT : Result.FAILED);
        return outcome == null ? RETRY : delivery(outcome);
    }

    private void watchReader(BooleanSupplier untouched, int unreadSeconds) {
        if (unreadSeconds == UNREAD_CONNECTION_SECONDS) {
            permit.leaveConnection();
        }
        if (unreadSeconds == UNREAD_SLOT_SECONDS) {
            // It may never end, so its usage is told now.
            bill(true);
            call.events.close(call.bill, scope());
            permit.finish(null, null);
        } else if (!finished.get()) {
            stopWatching = call.engine.ticker.schedule(
                    1, () -> watchReader(untouched, untouched.getAsBoolean() ? unreadSeconds + 1 : 0));
        }
    }

    private Decision delivery(CallOutcome outcome) {
        return call.safety() == Safety.OBSERVED
                        || (outcome.result() == Result.SUCCEEDED
                                && outcome.attempts() == 1
                                && outcome.fallback() == null)
                ? PLAIN
                : new Decision(false, outcome);
    }

    /** No response came. Null to {@link #retry}; else the outcome, and the failure is the caller's. */
    public @Nullable CallOutcome failed(Throwable failure) {
        receivedAt = call.engine.ticker.moment();
        // A client that has reported a timeout may still come for the body.
        synchronized (this) {
            failedUnsent = delivery == Delivery.UNSENT;
        }
        Reroute reroute = reroute();
        WireFailure meaning = WireFailure.of(failure, delivery, reroute == null ? call.uri() : reroute.uri());
        broke = meaning.broke();
        delivery = meaning.delivery();
        Verdict verdict = Verdict.unanswered(meaning.kind());
        return finish(
                WireFailure.isRefusedStream(failure) ? verdict.as(meaning.kind(), Diagnosis.Reach.CALL) : verdict,
                Result.FAILED);
    }

    /** Goes back to the queue, once the transport has let go of this attempt's response. */
    public void retry() {
        call.enqueue();
    }

    /**
     * The body has ended or been cut, or the caller has left it open. Safe to call more than once.
     *
     * @return the outcome, if this call settled it
     */
    public @Nullable CallOutcome close(Body body) {
        if (!delivered) {
            if (finished.compareAndSet(false, true)) {
                bill(true);
                permit.finish(null, null);
            }
            return null;
        }
        if (finished.get()) {
            return null;
        }
        Verdict verdict = verdict(true, body == Body.CUT);
        // Some servers never send a closing event. The outcome says so, but that opens no breaker.
        boolean success = verdict.diagnosis().kind() == Diagnosis.Kind.SUCCESS
                && !(body == Body.ENDED && requireNonNull(watch).isUnfinished());
        return finish(
                verdict,
                success
                        ? Result.SUCCEEDED
                        : requireNonNull(watch).sawOutput() ? Result.INTERRUPTED_AFTER_OUTPUT : Result.FAILED);
    }

    private synchronized Verdict verdict(boolean ended, boolean cut) {
        BodyWatch seen = requireNonNull(watch);
        if (ended) {
            seen.end();
        }
        Verdict verdict = seen.verdict()
                .forPromptOf(Math.min(call.demand().input(), permit.cost().input()));
        if (isRedirectedElsewhere()) {
            return verdict.as(Diagnosis.Kind.PERMANENT, Diagnosis.Reach.CALL);
        }
        Diagnosis found = verdict.diagnosis();
        if (cut && found.kind() == Diagnosis.Kind.SUCCESS) {
            return new Verdict(
                    new Diagnosis(
                            Diagnosis.Kind.UNKNOWN_OUTCOME,
                            Diagnosis.Reach.ENDPOINT,
                            found.status(),
                            null,
                            null,
                            found.requestId(),
                            false),
                    verdict.readings(),
                    false,
                    verdict.statement(),
                    null);
        }
        return verdict;
    }

    private Setback setback(Verdict verdict) {
        Answer answer = verdict.answer(receivedAt, null);
        return new Setback(
                verdict.diagnosis(),
                delivery,
                verdict.refillsSoon(),
                call.waitsOut(answer),
                answer.holdSeconds(),
                broke,
                call.client(status / 100 != 2),
                call.place(destination, verdict.diagnosis()));
    }

    private @Nullable Answer lesson(Verdict verdict, Result result, @Nullable Usage usage) {
        if (misplaced) {
            return result == Result.SUCCEEDED ? verdict.withoutLimits().answer(receivedAt, usage) : null;
        }
        return verdict.answer(receivedAt, usage);
    }

    /** Returns the call's outcome, or null if another attempt follows. */
    private @Nullable CallOutcome finish(Verdict verdict, Result result) {
        if (!finished.compareAndSet(false, true)) {
            return call.outcome(Result.CANCELLED);
        }
        Diagnosis diagnosis = verdict.diagnosis();
        call.answered(diagnosis, requests);
        Double backoff = result == Result.FAILED && !delivered
                ? call.plan(destination, setback(verdict), requests, permit)
                : null;
        Usage usage = watch == null ? null : watch.usage();
        call.events.trace(
                trace -> trace.attempted(destination.spec.scope(), diagnosis, requests, permit.cost(), usage));
        stopWatching.run();
        bill(result != Result.FAILED);
        if (result == Result.INTERRUPTED_AFTER_OUTPUT) {
            permit.cutOff();
        }

        permit.finish(lesson(verdict, result, usage), backoff);
        if (backoff != null) {
            return null;
        }
        CallOutcome outcome = call.outcome(result);
        call.end(outcome);
        return outcome;
    }
}
