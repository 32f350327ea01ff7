package dev.ratelimit.internal.batch;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.Batch;
import dev.ratelimit.Batches;
import dev.ratelimit.CallOptions;
import dev.ratelimit.Result;
import dev.ratelimit.internal.call.BlockingCall;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.spring.ReactorContexts;
import java.util.Collection;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import org.springframework.core.task.AsyncTaskExecutor;
import reactor.core.publisher.Flux;
import reactor.core.publisher.FluxSink;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/** {@link Batches}: the three ways to give a job its items. */
public record JobStarter(Engine engine, Jobs jobs, int ceiling) implements Batches {

    @Override
    public <T, R extends @Nullable Object> Batch<T, R> start(String name, Iterable<T> items, Function<T, R> work) {
        return begin(name, items, work, null);
    }

    @Override
    public <T, R extends @Nullable Object> Batch<T, R> start(
            String name, Iterable<T> items, Function<T, R> work, Consumer<Result<T, R>> consumer) {
        return begin(name, items, work, consumer);
    }

    private <T, R extends @Nullable Object> Batch<T, R> begin(
            String name, Iterable<T> items, Function<T, R> work, @Nullable Consumer<Result<T, R>> consumer) {
        Job job = jobs.open(name, items instanceof Collection<T> all ? (Long) (long) all.size() : null, true, ceiling);
        Caller caller = Caller.current(engine);
        RunningBatch<T, R> batch = new RunningBatch<>(job, caller, items, work, consumer);
        BlockingCall.HELPERS.submit(() -> {
            caller.context().run(batch::read);
            jobs.close(job);
            return null;
        });
        return batch;
    }

    @Override
    public <T, R> Flux<Result<T, R>> flux(String name, Publisher<T> items, Function<T, Mono<R>> work) {
        return Flux.create(results -> {
            ContextView chain = results.contextView();
            Semaphore signals = new Semaphore(0);

            // A subscriber that asks for nothing holds the item up, and with it the batch.
            Consumer<Result<T, @Nullable R>> handOver = result -> {
                while (results.requestedFromDownstream() == 0 && !results.isCancelled()) {
                    signals.acquireUninterruptibly();
                }
                signals.drainPermits();
                results.next(new Result<>(result.item(), result.value(), result.error(), result.outcome()));
            };
            Iterable<T> source = Flux.from(items)
                    .takeWhile(item -> !results.isCancelled())
                    .contextWrite(chain)
                    .toIterable(1);
            Batch<T, @Nullable R> batch = ReactorContexts.read(chain)
                    .options()
                    .apply(() -> start(
                            name,
                            source,
                            item -> work.apply(item)
                                    .contextWrite(Context.of(chain).put(CallOptions.class, CallOptions.current()))
                                    .block(),
                            handOver));
            results.onRequest(more -> signals.release()).onCancel(() -> {
                batch.cancel();

                signals.release();
            });
            BlockingCall.HELPERS.execute(() -> complete(batch, results));
        });
    }

    private static void complete(Batch<?, ?> batch, FluxSink<?> results) {
        try {
            batch.await();
        } catch (IllegalStateException unreadable) {
            results.error(requireNonNullElse(unreadable.getCause(), unreadable));
            return;
        }
        if (batch.progress().state() == Batch.State.ENDED) {
            results.complete();
        } else if (!results.isCancelled()) {
            results.error(Job.notDone());
        }
    }

    @Override
    public AsyncTaskExecutor executor(String name) {
        return new JobExecutor(engine, () -> jobs.open(name, null, false, ceiling));
    }

    @Override
    public Batches withMaxWidth(int items) {
        if (items < 1) {
            throw new IllegalArgumentException("A batch's width must be above 0");
        }
        return new JobStarter(engine, jobs, Math.min(ceiling, items));
    }
}
