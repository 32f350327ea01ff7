package dev.ratelimit.internal.admission;

import dev.ratelimit.WaitCause;
import dev.ratelimit.internal.budget.Moment;
import java.util.Comparator;
import java.util.NavigableSet;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The queues that wait for one budget, in the order in which they get to it. Only the first looks at the budget. */
final class QueueOrder {

    /** {@code number} tells apart two queues whose turns are at the same moment. */
    record Turn(Moment at, long number, QueueKey queue, boolean chat) {}

    private static final Comparator<Turn> ORDER = Comparator.comparing(Turn::at).thenComparingLong(Turn::number);

    private final NavigableSet<Turn> waiting = new TreeSet<>(ORDER);
    private int chats;
    private WaitCause cause = WaitCause.CONCURRENCY;
    private boolean caution;
    private Moment servedAt = Moment.LONG_AGO;

    void add(Turn turn, WaitCause why, boolean onlyCaution) {
        waiting.add(turn);
        chats += turn.chat ? 1 : 0;
        cause = why;
        caution = onlyCaution;
    }

    void remove(Turn turn) {
        waiting.remove(turn);
        chats -= turn.chat ? 1 : 0;
    }

    @Nullable
    QueueKey first() {
        return waiting.isEmpty() ? null : waiting.first().queue;
    }

    /** Chat takes what is there, unless chat itself has to wait: then the others would starve. */
    boolean isBefore(Turn turn) {
        return !waiting.isEmpty()
                && !turn.queue.equals(first())
                && ORDER.compare(turn, waiting.first()) > 0
                && (!turn.chat || chats > 0);
    }

    boolean hasChat() {
        return chats > 0;
    }

    /** What the first of them waits for. */
    WaitCause cause() {
        return cause;
    }

    boolean waitsForCaution() {
        return caution;
    }

    void served(Moment now) {
        servedAt = now;
    }

    Moment servedAt() {
        return servedAt;
    }

    Stream<QueueKey> all() {
        return waiting.stream().map(Turn::queue);
    }
}
