package dev.ratelimit.internal.batch;

import dev.ratelimit.Batch;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.Scope;
import dev.ratelimit.internal.admission.ScopeView;
import dev.ratelimit.internal.admission.Ticker;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.internal.call.Engine;
import java.math.BigDecimal;
import java.time.Instant;
import java.util.HashSet;
import java.util.Iterator;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Runs the items that a batch or an executor hands it, each on a thread of its own, and counts how they end. */
final class Job {
    private static final AtomicLong IDS = new AtomicLong();

    /** The job whose item this thread runs. */
    private static final ScopedValue<Job> WITHIN = ScopedValue.newInstance();

    /** One item's work. {@link #end} runs on its thread too, is never interrupted, and says whether it has succeeded. */
    interface Task {
        void work() throws Exception;

        boolean end(@Nullable Throwable error, @Nullable CallOutcome outcome);
    }

    private final class Item extends Width.Item {
        private volatile @Nullable CallOutcome outcome;

        /** These two are guarded by the width. */
        private @Nullable Thread working;

        private boolean aborted;

        Item() {
            width.super();
        }

        @Override
        public void ended(CallOutcome last, RateLimitListener.@Nullable Usage usage) {
            outcome = last;
            if (usage != null) {
                used(usage);
            }
        }
    }

    private final long id = IDS.incrementAndGet();
    private final String name;
    private final Engine engine;
    private final Instant startedAt;
    private final @Nullable Long total;

    /** Its monitor guards everything below too, and is notified of every change. */
    private final Width width;

    private final Set<Item> working = new HashSet<>();
    private final Throughput throughput = new Throughput();
    private long done;
    private long failed;
    private long tokens;
    private BigDecimal cost = BigDecimal.ZERO;
    private boolean priced = true;
    private boolean stopped;
    private boolean hasMore;
    private @Nullable Thread reader;
    private Moment endedAt;

    /** {@code hasMore} is whether items will come without being asked for, as a batch's do and an executor's do not. */
    Job(String name, @Nullable Long total, boolean hasMore, int ceiling, Engine engine) {
        this.name = name;
        this.total = total;
        this.hasMore = hasMore;
        this.engine = engine;
        this.startedAt = engine.ticker().clock().instant();
        this.endedAt = engine.ticker().moment();
        this.width = new Width(ceiling, engine.ticker()::moment);
    }

    /** False if the job has been stopped. */
    private boolean awaitRoom() throws InterruptedException {
        synchronized (width) {
            // An item that hands its own job a task would wait for the room that it holds itself.
            while (!stopped
                    && !width.hasRoom()
                    && !(WITHIN.isBound() && WITHIN.get().equals(this))) {
                width.wait();
            }
            return !stopped;
        }
    }

    /** Waits for room, and asks a source for more. One that blocks is interrupted when the job is stopped, and then has none. */
    boolean awaitMore(Iterator<?> source) throws InterruptedException {
        synchronized (width) {
            if (!awaitRoom()) {
                return false;
            }
            reader = Thread.currentThread();
        }
        try {
            return source.hasNext();
        } catch (RuntimeException failure) {
            synchronized (width) {
                if (stopped) {
                    return false;
                }
            }
            throw failure;
        } finally {
            synchronized (width) {
                reader = null;
                Thread.interrupted();
            }
        }
    }

    /** For how long it has had nothing to do. */
    double idleSeconds() {
        synchronized (width) {
            return isRunning() ? 0 : engine.ticker().moment().since(endedAt);
        }
    }

    /** Blocks until there is room. False if the job has been stopped, and the task is not run. */
    boolean start(Task task, Caller caller) throws InterruptedException {
        Item item;
        synchronized (width) {
            if (!awaitRoom()) {
                return false;
            }
            item = new Item();
            working.add(item);
        }
        String itemId = Long.toString(IDS.incrementAndGet());
        engine.items().put(itemId, item);
        BlockingCall.HELPERS.execute(() -> caller.run(itemId, () -> {
            boolean succeeded = false;
            try {
                Throwable error = work(task, item);
                succeeded = task.end(
                        error,
                        error == null ? item.outcome : CallOutcome.from(error).orElse(item.outcome));
            } finally {
                engine.items().remove(itemId);
                synchronized (width) {
                    ended(succeeded);
                    item.end();
                }
            }
        }));
        return true;
    }

    private @Nullable Throwable work(Task task, Item item) {
        Throwable error = null;
        try {
            synchronized (width) {
                if (item.aborted) {
                    throw new InterruptedException();
                }
                item.working = Thread.currentThread();
            }
            ScopedValue.where(WITHIN, this).call(() -> {
                task.work();
                return true;
            });
        } catch (Throwable failure) {
            error = failure;
        }
        synchronized (width) {
            working.remove(item);
            // Its result is still to be handed over.
            Thread.interrupted();
            return error != null && item.aborted ? notDone().initCause(error) : error;
        }
    }

    static CancellationException notDone() {
        return new CancellationException("The batch was stopped before this item was done");
    }

    void ended(boolean succeeded) {
        synchronized (width) {
            done += succeeded ? 1 : 0;
            failed += succeeded ? 0 : 1;
            endedAt = engine.ticker().moment();
            throughput.ended(endedAt);
        }
    }

    private void used(RateLimitListener.Usage usage) {
        synchronized (width) {
            tokens += usage.tokens();
            priced &= usage.cost() != null || usage.tokens() == 0;
            cost = usage.cost() == null ? cost : cost.add(usage.cost());
        }
    }

    /** Takes no more items, and interrupts those that wait. With {@code atOnce}, also those that are being answered. */
    void stop(boolean atOnce) {
        synchronized (width) {
            stopped |= hasMore || width.running() > 0 || total == null;
            if (reader != null) {
                reader.interrupt();
            }
            for (Item item : working) {
                item.aborted |= atOnce || item.onlyWaits();
                if (item.aborted && item.working != null) {
                    item.working.interrupt();
                }
            }
            width.notifyAll();
        }
    }

    void noMoreItems() {
        synchronized (width) {
            hasMore = false;
            width.notifyAll();
        }
    }

    void awaitEnd() throws InterruptedException {
        synchronized (width) {
            while (isRunning()) {
                width.wait();
            }
        }
    }

    boolean isRunning() {
        synchronized (width) {
            return hasMore || width.running() > 0;
        }
    }

    String name() {
        return name;
    }

    Batch.Progress progress() {
        String waitingFor = isRunning() ? waitingFor() : null;
        Moment now = engine.ticker().moment();
        synchronized (width) {
            double perSecond = isRunning() ? throughput.perSecond(now) : 0;
            return new Batch.Progress(
                    id,
                    name,
                    isRunning() ? Batch.State.RUNNING : stopped ? Batch.State.STOPPED : Batch.State.ENDED,
                    total,
                    done,
                    failed,
                    width.running(),
                    perSecond,
                    tokens,
                    priced && tokens > 0 ? cost : null,
                    waitingFor,
                    startedAt,
                    total == null || perSecond == 0
                            ? null
                            : engine.ticker()
                                    .clock()
                                    .instant()
                                    .plus(Ticker.duration((total - done - failed) / perSecond)));
        }
    }

    private @Nullable String waitingFor() {
        Scope scope = width.waitsAt();
        ScopeView view = scope == null ? null : engine.admission().controls().view(scope);
        if (view != null) {
            return view.waitsFor();
        }
        return width.isAtCeiling()
                ? "a free place under its ceiling"
                : !width.isHeldUpElsewhere()
                        ? null
                        : width.isPaced()
                                ? "other work in its items"
                                : "its items, " + Width.UNPACED + " at a time, since no call of theirs is paced";
    }
}
