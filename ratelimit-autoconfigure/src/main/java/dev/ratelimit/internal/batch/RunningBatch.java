package dev.ratelimit.internal.batch;

import dev.ratelimit.Batch;
import dev.ratelimit.CallOutcome;
import dev.ratelimit.Result;
import java.util.Collection;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.NavigableMap;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads a batch's items as its job has room for them, and keeps or hands over their results. */
final class RunningBatch<T, R extends @Nullable Object> implements Batch<T, R> {
    private static final Logger LOG = LoggerFactory.getLogger(RunningBatch.class);

    private final Job job;
    private final Caller caller;
    private final Iterable<T> items;
    private final Function<T, R> work;
    private final @Nullable Consumer<Result<T, R>> consumer;
    private final Semaphore handingOver = new Semaphore(1, true);
    private final NavigableMap<Long, Result<T, R>> kept = new ConcurrentSkipListMap<>();
    private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();
    private volatile Iterator<T> unread = Collections.emptyIterator();

    RunningBatch(
            Job job, Caller caller, Iterable<T> items, Function<T, R> work, @Nullable Consumer<Result<T, R>> consumer) {
        this.job = job;
        this.caller = caller;
        this.items = items;
        this.work = work;
        this.consumer = consumer;
    }

    /** On a thread of the batch's own. */
    void read() {
        long position = 0;
        try {
            Iterator<T> rest = items.iterator();
            unread = rest;
            while (job.awaitMore(rest)) {
                Item item = new Item(position++, rest.next());
                if (!job.start(item, caller)) {
                    job.ended(item.end(Job.notDone(), null));
                }
            }
            if (items instanceof Collection) {
                CancellationException notDone = Job.notDone();
                while (rest.hasNext()) {
                    job.ended(new Item(position++, rest.next()).end(notDone, null));
                }
            }
        } catch (Throwable unreadable) {
            failed("Reading the items", unreadable);
        } finally {
            job.noMoreItems();
        }
    }

    private final class Item implements Job.Task {
        private final long position;
        private final T item;
        private @Nullable R value;

        Item(long position, T item) {
            this.position = position;
            this.item = item;
        }

        @Override
        public void work() {
            value = work.apply(item);
        }

        @Override
        public boolean end(@Nullable Throwable error, @Nullable CallOutcome outcome) {
            Result<T, R> result = new Result<>(item, value, error, outcome);
            if (consumer == null) {
                kept.put(position, result);
                return error == null;
            }
            handingOver.acquireUninterruptibly();
            try {
                consumer.accept(result);
                return error == null;
            } catch (Throwable notTaken) {
                failed("The consumer", notTaken);
                return false;
            } finally {
                handingOver.release();
            }
        }
    }

    private void failed(String what, Throwable error) {
        if (failure.compareAndSet(null, error)) {
            LOG.error("{} of the batch {} failed", what, job.name(), error);
        }
    }

    @Override
    public List<Result<T, R>> await() {
        try {
            job.awaitEnd();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(
                    "Interrupted while waiting for the batch " + job.name() + ", which goes on", e);
        }
        Throwable error = failure.get();
        if (error != null) {
            throw new IllegalStateException(
                    "The batch " + job.name() + " could not read all items, or hand over all results", error);
        }
        return results();
    }

    @Override
    public List<Result<T, R>> results() {
        return List.copyOf(kept.values());
    }

    @Override
    public void cancel() {
        job.stop(true);
    }

    @Override
    public Iterator<T> unread() {
        if (job.isRunning()) {
            throw new IllegalStateException("The batch " + job.name() + " is still running");
        }
        return unread;
    }

    @Override
    public Progress progress() {
        return job.progress();
    }
}
