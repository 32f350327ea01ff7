package dev.ratelimit;

import java.math.BigDecimal;
import java.time.Instant;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A job that {@link Batches} has started. It runs whether or not anyone waits for it. */
public interface Batch<T, R extends @Nullable Object> {

    /**
     * Waits for the end, and returns the results in the order of the items; none if a consumer has had them.
     *
     * @throws IllegalStateException if reading the items or the consumer has failed. {@link #results} has what was done
     */
    List<Result<T, R>> await();

    /** The results so far, in the order of the items. */
    List<Result<T, R>> results();

    /** Takes no more items, and interrupts those that run. Of a collection, every item still gets its result. */
    void cancel();

    /** Once it has ended: the items that it never took from a source that is no collection. */
    Iterator<T> unread();

    Progress progress();

    /**
     * A batch as it stands.
     *
     * @param id tells apart batches of one name
     * @param total absent unless the items are a collection
     * @param done the items that have succeeded
     * @param perSecond items that have lately ended
     * @param cost absent unless every model that it has called has a price
     * @param waitingFor in words, what keeps it from going faster
     * @param expectedEnd absent unless the total and the rate are known
     */
    record Progress(
            long id,
            String name,
            State state,
            @Nullable Long total,
            long done,
            long failed,
            int running,
            double perSecond,
            long tokens,
            @Nullable BigDecimal cost,
            @Nullable String waitingFor,
            Instant startedAt,
            @Nullable Instant expectedEnd) {}

    /** Where a batch is in its life. */
    enum State {
        RUNNING,
        /** It has no item left. An executor's goes on with its next task. */
        ENDED,
        /** By {@link #cancel}, or by the application's shutdown. */
        STOPPED
    }
}
