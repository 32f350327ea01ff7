package dev.ratelimit.internal.batch;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.internal.call.Engine;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.RunnableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.core.task.AsyncTaskExecutor;
import org.springframework.core.task.TaskRejectedException;

/** Runs each task as an item of a job. */
record JobExecutor(Engine engine, Supplier<Job> job) implements AsyncTaskExecutor {

    @Override
    public void execute(Runnable task) {
        start(new Plain(task));
    }

    @Override
    public CompletableFuture<Void> submitCompletable(Runnable task) {
        return submitCompletable(Executors.<Void>callable(task, null));
    }

    @Override
    public <T extends @Nullable Object> CompletableFuture<T> submitCompletable(Callable<T> task) {
        CompletableFuture<T> result = new CompletableFuture<>();
        start(new Completing<>(task, result));
        return result;
    }

    private void start(Job.Task task) {
        try {
            if (!job.get().start(task, Caller.current(engine))) {
                throw new TaskRejectedException("The application is shutting down");
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new TaskRejectedException("Interrupted while waiting for room in a batch", e);
        }
    }

    private record Plain(Runnable task) implements Job.Task {
        @Override
        public void work() {
            task.run();
        }

        @Override
        public boolean end(@Nullable Throwable error, @Nullable CallOutcome outcome) {
            if (task instanceof RunnableFuture<?> future) {
                // Whoever waits for a task that was never run must hear of it.
                future.cancel(false);
                return future.state() == Future.State.SUCCESS;
            }
            if (error != null) {
                Thread.currentThread().getUncaughtExceptionHandler().uncaughtException(Thread.currentThread(), error);
            }
            return error == null;
        }
    }

    private record Completing<T extends @Nullable Object>(Callable<T> task, CompletableFuture<T> result)
            implements Job.Task {
        @Override
        public void work() throws Exception {
            result.complete(task.call());
        }

        @Override
        public boolean end(@Nullable Throwable error, @Nullable CallOutcome outcome) {
            if (error != null) {
                result.completeExceptionally(error);
            }
            return error == null;
        }
    }
}
