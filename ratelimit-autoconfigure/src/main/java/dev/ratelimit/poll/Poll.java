package dev.ratelimit.poll;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.admission.Ticker;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.DoubleSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.Exceptions;
import reactor.core.publisher.Mono;

/**
 * One job that is being checked on.
 *
 * @param <T> what the status call returns
 */
public final class Poll<T> {

    private static final double GROWTH = 1.5;
    private static final double JITTER = 0.2;

    private final PollPlan plan;
    private final Mono<T> status;
    private final Predicate<? super T> done;
    private final Ticker ticker;
    private final DoubleSupplier random;
    private final CompletableFuture<T> result = new CompletableFuture<>();
    private final Disposable.Swap check = Disposables.swap();
    private volatile Consumer<Instant> onDue = due -> {};
    private volatile @Nullable Throwable lastFailure;
    private Runnable cancelTimer = () -> {};
    /** Tells a timer that has been replaced from the current one. */
    private long schedules;

    private double interval;
    private Instant due;
    /** No wake-up brings a check before this: the provider's hint, or a little after the last check. */
    private double earliest;

    private boolean checking;
    private boolean woken;

    Poll(PollPlan plan, Mono<T> status, Predicate<? super T> done, Ticker ticker, DoubleSupplier random) {
        this.plan = plan;
        this.status = status;
        this.done = done;
        this.ticker = ticker;
        this.random = random;
        this.interval = Ticker.seconds(plan.first());
        this.due = ticker.clock().instant();
    }

    void start() {
        Runnable cancelDeadline = ticker.schedule(secondsUntil(plan.deadline()), () -> {
            TimeoutException late = new TimeoutException("The job was not done by " + plan.deadline());
            result.completeExceptionally(lastFailure == null ? late : late.initCause(lastFailure));
        });
        schedule(plan.firstCheck() != null ? secondsUntil(plan.firstCheck()) : nextInterval());
        result.whenComplete((value, error) -> {
            cancelDeadline.run();
            check.dispose();
            synchronized (this) {
                cancelTimer.run();
            }
        });
    }

    /** The final status, or a {@link TimeoutException} at the deadline. Cancelling it cancels the poll. */
    public Mono<T> result() {
        return Mono.fromFuture(result);
    }

    /**
     * Blocks for the final status. An interrupt cancels the poll.
     *
     * @throws java.util.concurrent.CancellationException if it was cancelled
     */
    public T await() throws InterruptedException, TimeoutException {
        try {
            return result.get();
        } catch (InterruptedException e) {
            cancel();
            throw e;
        } catch (ExecutionException e) {
            if (e.getCause() instanceof TimeoutException late) {
                throw late;
            }
            throw Exceptions.propagate(requireNonNull(e.getCause()));
        }
    }

    /** Stops checking. The job itself is not touched. */
    public void cancel() {
        result.cancel(false);
    }

    /** Checks as soon as the provider's last hint allows, as when a webhook says that something has changed. */
    public void wake() {
        synchronized (this) {
            woken = checking;
            if (checking || ticker.now() + secondsUntil(due) <= earliest) {
                return;
            }
            schedule(Math.max(0, earliest - ticker.now()));
        }
        onDue.accept(nextDue());
    }

    /** When the next check is due. Store it, and pass it to {@link PollPlan#resumeAt} after a restart. */
    public synchronized Instant nextDue() {
        return due;
    }

    /** Tells the listener the due time now and whenever it changes. It must not block. */
    public Poll<T> onDue(Consumer<Instant> listener) {
        onDue = listener;
        listener.accept(nextDue());
        return this;
    }

    private double secondsUntil(Instant time) {
        return Math.max(0, Ticker.seconds(Duration.between(ticker.clock().instant(), time)));
    }

    private synchronized double nextInterval() {
        double longest = Ticker.seconds(plan.longest());
        // Jitter goes downward from the longest interval and upward from the first, so both bounds hold.
        double low = Math.max(Ticker.seconds(plan.first()), interval * (1 - JITTER));
        double chosen = low + random.getAsDouble() * (Math.min(longest, interval * (1 + JITTER)) - low);
        interval = Math.min(longest, interval * GROWTH);
        return chosen;
    }

    private synchronized void schedule(double seconds) {
        cancelTimer.run();
        long mine = ++schedules;
        due = ticker.clock().instant().plus(Ticker.duration(seconds));
        if (!result.isDone()) {
            cancelTimer = ticker.schedule(seconds, () -> run(mine));
        }
    }

    private void run(long schedule) {
        synchronized (this) {
            if (schedule != schedules || result.isDone()) {
                return;
            }
            checking = true;
        }
        check.replace(status.singleOptional().subscribe(value -> answered(value.orElse(null)), failure -> {
            lastFailure = failure;
            again(failure);
        }));
    }

    private void answered(@Nullable T value) {
        lastFailure = null;
        try {
            if (value != null && done.test(value)) {
                result.complete(value);
                return;
            }
        } catch (RuntimeException e) {
            result.completeExceptionally(e);
            return;
        }
        again(value);
    }

    private void again(@Nullable Object answer) {
        double hint = PollHints.of(answer, ticker.clock());
        synchronized (this) {
            double least = Math.max(hint, Math.min(1, Ticker.seconds(plan.first())));
            earliest = ticker.now() + least;
            checking = false;
            schedule(woken ? least : Math.max(nextInterval(), hint * (1 + JITTER / 2 * random.getAsDouble())));
            woken = false;
        }
        onDue.accept(nextDue());
    }
}
