package dev.ratelimit.internal.batch;

import dev.ratelimit.internal.budget.Moment;
import java.util.ArrayDeque;
import java.util.Deque;

/** How fast a batch's items end. It looks at the later half of the run, up to a minute, which leaves out the start's burst. */
final class Throughput {
    private static final int MOST_SAMPLES = 60;

    private record Sample(Moment at, long ended) {}

    /** At least a second apart. */
    private final Deque<Sample> samples = new ArrayDeque<>();

    private Moment firstAt = Moment.NEVER;
    private long ended;

    void ended(Moment now) {
        ended++;
        firstAt = firstAt.orEarlier(now);
        if (samples.isEmpty() || now.since(samples.getLast().at) >= 1) {
            samples.add(new Sample(now, ended));
        }
        while (samples.size() > MOST_SAMPLES
                || (samples.size() > 2 && now.since(samples.getFirst().at) > now.since(firstAt) / 2)) {
            samples.remove();
        }
    }

    double perSecond(Moment now) {
        Sample oldest = samples.peekFirst();
        return oldest == null || now.since(oldest.at) < 1 ? 0 : (ended - oldest.ended) / now.since(oldest.at);
    }
}
