package dev.ratelimit.internal.learning;

import dev.ratelimit.support.SimCall;
import dev.ratelimit.support.VirtualTicker;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.function.Consumer;

/** A self-hosted model on the virtual clock. It starts calls in order as slots come free, and never refuses. */
final class QueueingServer {

    private record Task(SimCall call, Consumer<Double> started, Consumer<Double> ended) {}

    private static final double PROMPT_TOKENS_PER_STEP = 50;

    private final VirtualTicker time;
    private final int slots;
    private final double stepSeconds;
    private final double slowdown;
    private final Queue<Task> queue = new ArrayDeque<>();
    private int running;

    /** A token takes {@code stepSeconds} for a call that runs alone, and {@code slowdown} times as long when all slots are busy. */
    QueueingServer(VirtualTicker time, int slots, double stepSeconds, double slowdown) {
        this.time = time;
        this.slots = slots;
        this.stepSeconds = stepSeconds;
        this.slowdown = slowdown;
    }

    /** Both consumers get seconds: until the first token, and of work in all. */
    void submit(SimCall call, Consumer<Double> started, Consumer<Double> ended) {
        queue.add(new Task(call, started, ended));
        serve();
    }

    private void serve() {
        while (running < slots && !queue.isEmpty()) {
            running++;
            Task task = queue.remove();
            double prompt = task.call.tokens / PROMPT_TOKENS_PER_STEP * stepSeconds;
            task.started.accept(prompt);
            time.schedule(prompt, () -> generate(task, task.call.output, prompt));
        }
    }

    /** Ten tokens at a time, at the speed that the load allows just then. */
    private void generate(Task task, int tokensLeft, double worked) {
        if (tokensLeft <= 0) {
            running--;
            task.ended.accept(worked);
            serve();
            return;
        }
        double seconds =
                Math.min(10, tokensLeft) * stepSeconds * (1 + (slowdown - 1) * (running - 1) / Math.max(1, slots - 1));
        time.schedule(seconds, () -> generate(task, tokensLeft - 10, worked + seconds));
    }
}
