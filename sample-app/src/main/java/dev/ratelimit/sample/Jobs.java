package dev.ratelimit.sample;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What the sample has started, for the page. */
@org.springframework.stereotype.Component
final class Jobs {

    private static final int KEPT = 8;

    record View(String name, int calls, int succeeded, int lost, double seconds) {}

    static final class Job {

        private final String name;
        private final int calls;
        private final long start = System.nanoTime();
        private int succeeded;
        private int lost;
        private long end;

        private Job(String name, int calls) {
            this.name = name;
            this.calls = calls;
        }

        synchronized void ended(boolean success) {
            succeeded += success ? 1 : 0;
            lost += success ? 0 : 1;
            end = System.nanoTime();
        }

        synchronized boolean isOver() {
            return succeeded + lost == calls;
        }

        synchronized View view() {
            return new View(name, calls, succeeded, lost, ((isOver() ? end : System.nanoTime()) - start) / 1e9);
        }
    }

    private final Deque<Job> jobs = new ArrayDeque<>();

    /** Null while the list is full of jobs that still run. */
    synchronized @Nullable Job start(String name, int calls) {
        if (jobs.size() == KEPT
                && !jobs.stream()
                        .filter(Job::isOver)
                        .findFirst()
                        .map(jobs::remove)
                        .orElse(false)) {
            return null;
        }
        jobs.add(new Job(name, calls));
        return jobs.getLast();
    }

    synchronized List<View> views() {
        return jobs.stream().map(Job::view).toList();
    }
}
