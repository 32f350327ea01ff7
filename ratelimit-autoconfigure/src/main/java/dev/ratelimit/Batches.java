package dev.ratelimit;

import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import org.springframework.core.task.AsyncTaskExecutor;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/**
 * Runs a job over many items as fast as the provider's limits allow. It is available as a bean. Each item runs on a virtual
 * thread, with its caller's context, and its calls are background calls.
 */
public interface Batches {

    /** Starts at once, reads the items as it needs them, and keeps the results for {@link Batch#await}. */
    <T, R extends @Nullable Object> Batch<T, R> start(String name, Iterable<T> items, Function<T, R> work);

    /** The same, but each result is handed over and not kept. The consumer gets one at a time, as they end. */
    <T, R extends @Nullable Object> Batch<T, R> start(
            String name, Iterable<T> items, Function<T, R> work, Consumer<Result<T, R>> consumer);

    /** Starts a batch for each subscriber, and gives the results as they end. Cancelling it cancels the batch. */
    <T, R> Flux<Result<T, R>> flux(String name, Publisher<T> items, Function<T, Mono<R>> work);

    /** Runs tasks as the items of one batch. Handing one over blocks until the batch has room for it. */
    AsyncTaskExecutor executor(String name);

    /** Batches that run at most so many items at once. */
    Batches withMaxWidth(int items);
}
