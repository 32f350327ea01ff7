package dev.ratelimit.poll;

import dev.ratelimit.internal.admission.Ticker;
import java.util.concurrent.Callable;
import java.util.function.DoubleSupplier;
import java.util.function.Predicate;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Starts polls. It is a bean. It only ever repeats the status call that it is given, never the job. */
public final class Poller {

    private final Ticker ticker;
    private final DoubleSupplier random;

    public Poller(Ticker ticker, DoubleSupplier random) {
        this.ticker = ticker;
        this.random = random;
    }

    /** Subscribes to {@code status} for each check, until {@code done} holds for its value. */
    public <T> Poll<T> start(PollPlan plan, Mono<T> status, Predicate<? super T> done) {
        Poll<T> poll = new Poll<>(plan, status, done, ticker, random);
        poll.start();
        return poll;
    }

    /** For a status call that blocks. It gets a thread only while it runs. */
    public <T> Poll<T> startBlocking(PollPlan plan, Callable<T> status, Predicate<? super T> done) {
        return start(plan, Mono.fromCallable(status).subscribeOn(Schedulers.boundedElastic()), done);
    }
}
