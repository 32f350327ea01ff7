package dev.ratelimit.internal.call;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.internal.provider.HeaderView;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Drives the attempt loop for a client whose sends and reads block. A subclass only translates.
 *
 * @param <R> the client's response
 */
public abstract class BlockingCall<R> implements Call.Transport {

    /** Blocking sends and reads that no caller's thread can make. These threads inherit nothing from any caller. */
    public static final ExecutorService HELPERS = Executors.newThreadPerTaskExecutor(Thread.ofVirtual()
            .name("ratelimit-io")
            .inheritInheritableThreadLocals(false)
            .factory());

    private static final Logger LOG = LoggerFactory.getLogger(BlockingCall.class);

    private static final int SWITCHING_PROTOCOLS = 101;

    private final Call call;
    private @Nullable Thread caller;
    private @Nullable CompletableFuture<R> future;
    /** An {@link Attempt} to make, or the {@link CallOutcome} to end with. */
    private volatile @Nullable Object mail;
    /** The last answer, kept in case waiting for a retry comes to nothing. */
    private @Nullable Ending<R> kept;

    private interface Ending<R> {
        R with(CallOutcome outcome) throws IOException;
    }

    protected BlockingCall(Call call) {
        this.call = call;
    }

    /** Sends the caller's request without its control headers, or the attempt's rerouted one. */
    protected abstract R exchange(Attempt attempt) throws IOException;

    protected abstract int status(R response) throws IOException;

    protected abstract HeaderView headers(R response);

    protected abstract InputStream body(R response) throws IOException;

    protected abstract void close(R response) throws IOException;

    /** The same status and headers around this body, which closes the original when it is closed. */
    protected abstract R rebuild(R response, InputStream body, @Nullable CallOutcome outcome) throws IOException;

    /** Turns a local refusal into this client's own rate-limit error. */
    protected abstract R refuse(RateLimitException refusal) throws IOException;

    /** Whether this failure only says that the caller has cancelled, which is nothing against the provider. */
    protected boolean callerLeft(Throwable failure) {
        return Thread.currentThread().isInterrupted() || (future != null && future.isCancelled());
    }

    /** The future of {@link #runAsync} was cancelled, perhaps in the middle of an exchange. */
    protected void cancelled() {}

    /** How many requests the client made for this response. */
    protected int requests(R response) {
        return 1;
    }

    /** Closes a body that has not ended. Some clients read it to its end for that, and it may have none. */
    protected void discard(InputStream unfinished) throws IOException {
        HELPERS.submit(() -> {
            unfinished.close();
            return null;
        });
    }

    protected final Call call() {
        return call;
    }

    /** Breaks off a read that another thread is in. */
    protected void abort(R response, InputStream body) {
        HELPERS.execute(() -> release(response, body));
    }

    /** Parks until this thread is unparked, or for less; throws to give up. */
    protected void waitForTurn() throws IOException {
        LockSupport.park(this);
    }

    /** Runs every attempt on this thread. */
    public final R run() throws IOException {
        caller = Thread.currentThread();
        call.start(this);
        try {
            R response = null;
            while (response == null) {
                while (mail == null
                        || (mail instanceof Attempt && Thread.currentThread().isInterrupted())) {
                    if (Thread.currentThread().isInterrupted()) {
                        throw new InterruptedIOException("Interrupted while waiting for the rate limit");
                    }
                    waitForTurn();
                }
                Object next = requireNonNull(mail);
                mail = null;
                response = step(next);
            }
            return response;
        } catch (IOException | RuntimeException | Error e) {
            call.cancel();
            throw e;
        }
    }

    /** Waits on no thread, and runs each attempt on a helper. Cancelling the future cancels the call. */
    public final CompletableFuture<R> runAsync() {
        CompletableFuture<R> result = new CompletableFuture<>();
        future = result;
        result.whenComplete((response, error) -> {
            if (error != null) {
                call.cancel();
                cancelled();
            }
        });
        call.start(this);
        return result;
    }

    @Override
    public final void send(Attempt attempt) {
        post(attempt);
    }

    @Override
    public final void giveUp(CallOutcome outcome) {
        post(outcome);
    }

    private void post(Object next) {
        CompletableFuture<R> result = future;
        if (result == null) {
            mail = next;
            if (caller != Thread.currentThread()) {
                LockSupport.unpark(caller);
            }
            return;
        }
        HELPERS.execute(() -> call.inContext(() -> {
            try {
                R response = result.isDone() ? null : step(next);
                if (response != null && !result.complete(response)) {
                    close(response);
                }
            } catch (IOException | RuntimeException | Error e) {
                result.completeExceptionally(e);
            }
        }));
    }

    /** Null if the call has gone back to the queue. */
    private @Nullable R step(Object next) throws IOException {
        if (next instanceof CallOutcome outcome) {
            return kept != null ? kept.with(outcome) : refuse(new RateLimitException(outcome));
        }
        Attempt attempt = (Attempt) next;
        R response = null;
        boolean wanted;
        InputStream source;
        try {
            response = ScopedValue.where(CallContext.SENDING, attempt.scope()).call(() -> exchange(attempt));
            wanted = attempt.head(status(response), headers(response), requests(response));
            if (status(response) == SWITCHING_PROTOCOLS) {
                // The connection is a WebSocket's from here on, and the response has no body to close.
                attempt.decide(Attempt.Body.ENDED, () -> false);
                return response;
            }
            source = body(response);
        } catch (IOException | RuntimeException e) {
            if (response != null) {
                release(response, InputStream.nullInputStream());
            }
            return failed(attempt, e);
        }
        return answered(attempt, response, source, wanted);
    }

    private @Nullable R failed(Attempt attempt, Exception failure) throws IOException {
        Ending<R> rethrow = outcome -> {
            if (outcome.attachTo(failure) instanceof IOException io) {
                throw io;
            }
            throw (RuntimeException) failure;
        };
        if (callerLeft(failure)) {
            call.cancel();
            return rethrow.with(call.outcome(CallOutcome.Result.CANCELLED));
        }
        CallOutcome outcome = attempt.failed(failure);
        if (outcome != null) {
            return rethrow.with(outcome);
        }
        kept = rethrow;
        attempt.retry();
        return null;
    }

    private @Nullable R answered(Attempt attempt, R response, InputStream source, boolean wanted) throws IOException {
        WatchedStream body = new WatchedStream(
                source, attempt, () -> release(response, source), () -> abort(response, source), this::callerLeft);
        Attempt.Body state;
        try {
            state = wanted ? body.hold(call.engine.ticker) : Attempt.Body.OPEN;
        } catch (RuntimeException e) {
            body.close();
            return failed(attempt, new IOException(e));
        }
        if (state == Attempt.Body.CUT && callerLeft(body.failure())) {
            body.close();
            return failed(attempt, body.failure());
        }
        Attempt.Decision decision = attempt.decide(state, body::untouched);
        if (!decision.retry()) {
            // A body that is here whole frees its connection now, even if the caller forgets the response.
            R rebuilt = rebuild(
                    response,
                    state == Attempt.Body.ENDED ? new ByteArrayInputStream(attempt.held()) : body,
                    decision.outcome());
            if (state == Attempt.Body.ENDED) {
                body.close();
            }
            return rebuilt;
        }
        byte[] held = attempt.held();
        kept = attempt.heldWhole() ? outcome -> rebuild(response, new ByteArrayInputStream(held), outcome) : null;
        if (state == Attempt.Body.OPEN) {
            discard(body);
        } else {
            body.close();
        }
        attempt.retry();
        return null;
    }

    private void release(R response, InputStream source) {
        try {
            try {
                source.close();
            } finally {
                close(response);
            }
        } catch (IOException | RuntimeException e) {
            // A failure to clean up must not replace the real outcome.
            LOG.debug("Closing a response failed with {}", e.getClass().getName());
        }
    }
}
