package dev.ratelimit.internal.batch;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitListener;
import dev.ratelimit.Scope;
import dev.ratelimit.internal.budget.Moment;
import dev.ratelimit.internal.call.WorkItem;
import java.util.Arrays;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Decides when a batch starts another item. Each running item is in a call, or elsewhere: in its own code, or in a call that
 * is not paced. Another starts while few calls queue and few items are elsewhere. So the width is whatever keeps the limit
 * busy, and neither that nor the time of an answer has to be known.
 */
final class Width {

    /** So many items may always be elsewhere. That is the whole width of a batch whose calls are not paced. */
    static final int UNPACED = 8;

    /** A queue this long is never empty when there is room, and lets the limit keep its reserve for chat. */
    private static final int QUEUED = 32;

    /** Items may be elsewhere for this many times as long as they need when nothing holds them up. */
    private static final double ELSEWHERE_TIMES = 2;

    /** The time that items spend elsewhere, as the least average of a few. Any more than that, they were held up. */
    private static final class LeastTime {
        private double least = Double.POSITIVE_INFINITY;
        private double sum;
        private int count;

        void add(double seconds) {
            sum += seconds;
            if (++count == UNPACED) {
                least = Math.min(least, sum / count);
                sum = 0;
                count = 0;
            }
        }

        double seconds() {
            return Double.isFinite(least) ? least : 0;
        }
    }

    /** One running item. */
    class Item implements WorkItem {
        private final int[] own = new int[Stage.values().length];
        private Moment elsewhereSince = clock.get();
        private double afterCalls;
        private int open;
        private boolean called;
        private boolean over;

        Item() {
            synchronized (Width.this) {
                running++;
                elsewhere++;
            }
        }

        @Override
        public void moved(Stage from, Stage to, Scope scope) {
            synchronized (Width.this) {
                if (over) {
                    return;
                }
                count(from, -1);
                count(to, 1);
                queuedAt = to == Stage.QUEUED || to == Stage.QUEUED_AGAIN ? scope : queuedAt;
                if (from == Stage.NONE && to != Stage.NONE && open++ == 0) {
                    enterCall(clock.get());
                } else if (from != Stage.NONE && to == Stage.NONE && --open == 0) {
                    elsewhere++;
                    elsewhereSince = clock.get();
                }
                Width.this.notifyAll();
            }
        }

        private void count(Stage stage, int change) {
            own[stage.ordinal()] += change;
            calls[stage.ordinal()] += change;
        }

        private void enterCall(Moment now) {
            elsewhere--;
            if (called) {
                afterCalls += now.since(elsewhereSince);
            } else {
                before.add(now.since(elsewhereSince));
                callers = callers(now) + 1;
                callersAt = now;
            }
            called = true;
        }

        @Override
        public void ended(CallOutcome outcome, RateLimitListener.@Nullable Usage usage) {}

        /** Whether it has calls, and none of them is on its way. */
        boolean onlyWaits() {
            synchronized (Width.this) {
                return open > 0 && own[Stage.SENT.ordinal()] == 0;
            }
        }

        void end() {
            synchronized (Width.this) {
                over = true;
                running--;
                elsewhere -= open == 0 ? 1 : 0;
                Arrays.setAll(calls, stage -> calls[stage] - own[stage]);
                if (called && open == 0) {
                    after.add(afterCalls + clock.get().since(elsewhereSince));
                }
                Width.this.notifyAll();
            }
        }
    }

    private final int ceiling;
    private final Supplier<Moment> clock;
    private final int[] calls = new int[WorkItem.Stage.values().length];
    private final LeastTime before = new LeastTime();
    private final LeastTime after = new LeastTime();
    private int running;
    private int elsewhere;
    private @Nullable Scope queuedAt;

    /** Items that have lately made their first call, fading with time. */
    private double callers;

    private Moment callersAt = Moment.LONG_AGO;

    Width(int ceiling, Supplier<Moment> clock) {
        this.ceiling = ceiling;
        this.clock = clock;
    }

    synchronized boolean hasRoom() {
        // In an outage, a call that has not failed yet is the one to probe with, so that the others keep their
        // attempts.
        boolean needsProbe = calls(WorkItem.Stage.QUEUED) + calls(WorkItem.Stage.SENT) + elsewhere == 0;
        return running < ceiling && (needsProbe || (queued() < QUEUED && !isHeldUpElsewhere()));
    }

    /** By Little's law, as many items have to be elsewhere as come by in the time that each needs there. */
    synchronized boolean isHeldUpElsewhere() {
        return elsewhere
                >= UNPACED + (int) (ELSEWHERE_TIMES * callers(clock.get()) / memorySeconds() * secondsElsewhere());
    }

    private double secondsElsewhere() {
        return before.seconds() + after.seconds();
    }

    private double memorySeconds() {
        return Math.max(1, secondsElsewhere());
    }

    private double callers(Moment now) {
        return callers * Math.exp(-now.since(callersAt) / memorySeconds());
    }

    private int calls(WorkItem.Stage stage) {
        return calls[stage.ordinal()];
    }

    private int queued() {
        return calls(WorkItem.Stage.QUEUED) + calls(WorkItem.Stage.QUEUED_AGAIN);
    }

    synchronized int running() {
        return running;
    }

    synchronized boolean isAtCeiling() {
        return running >= ceiling;
    }

    /** Whether any of its calls has been paced. */
    synchronized boolean isPaced() {
        return queuedAt != null;
    }

    /** Where its latest call waits; null if none does. */
    synchronized @Nullable Scope waitsAt() {
        return queued() > 0 ? queuedAt : null;
    }
}
