package dev.ratelimit.internal.spring;

import dev.ratelimit.CallOptions;
import dev.ratelimit.internal.call.CallContext;
import dev.ratelimit.internal.call.Transactions;
import dev.ratelimit.internal.call.Watches;
import dev.ratelimit.internal.call.WebRequest;
import java.util.concurrent.atomic.AtomicBoolean;
import org.reactivestreams.Subscription;
import reactor.core.CoreSubscriber;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Operators;
import reactor.core.scheduler.Schedulers;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/** Takes a {@link CallContext} into and out of Reactor. */
public final class ReactorContexts {

    /** Set only inside a stream that is all one caller's, where a task that is scheduled can be nobody else's. */
    private static final ThreadLocal<Boolean> FOLLOWING = ThreadLocal.withInitial(() -> false);

    private static final AtomicBoolean HOOKED = new AtomicBoolean();

    /** A key of its own, since options that a chain writes for itself replace those that it was given. */
    private static final String SUBSCRIBERS_TENANT = CallOptions.PREFIX + "Subscriber";

    private ReactorContexts() {}

    /** What the chain's context holds outranks the thread's. */
    public static CallContext read(ContextView chain) {
        CallContext thread = CallContext.current();
        CallOptions options = chain.hasKey(CallOptions.class)
                ? chain.get(CallOptions.class).over(thread.options())
                : thread.options();
        return new CallContext(
                chain.hasKey(SUBSCRIBERS_TENANT) ? options.over(chain.get(SUBSCRIBERS_TENANT)) : options,
                chain.getOrDefault(WebRequest.class, thread.request()),
                chain.getOrDefault(Watches.ID, null),
                thread.transaction() || Transactions.inReactor(chain::hasKey),
                chain.getOrDefault(CallContext.SENDING, thread.within()));
    }

    public static Context write(Context chain, CallContext context) {
        Context written = chain.put(CallOptions.class, context.options());
        return context.request() == null ? written : written.put(WebRequest.class, context.request());
    }

    /** Notes the subscriber's tenant, also where context propagation and Kotlin's coroutines look for options. */
    static Context inherit(Context chain, CallOptions tenant) {
        if (chain.hasKey(SUBSCRIBERS_TENANT)) {
            return chain;
        }
        Context written = chain.put(SUBSCRIBERS_TENANT, tenant);
        return chain.hasKey(CallOptions.class) ? written : written.put(CallOptions.class, tenant);
    }

    /** Where a stream's code runs. With {@code follows}, the tasks that it gives to Reactor's schedulers run there too. */
    public record Place(CallContext context, boolean follows) {

        public static Place current() {
            return new Place(CallContext.current(), FOLLOWING.get());
        }

        void run(Runnable task) {
            boolean outer = FOLLOWING.get();
            FOLLOWING.set(follows);
            try {
                context.run(task);
            } finally {
                FOLLOWING.set(outer);
            }
        }
    }

    /** Subscribes to the source in one place, and passes its signals on in another. */
    public static <T> Flux<T> between(Flux<T> source, Place upstream, Place downstream) {
        if ((upstream.follows || downstream.follows) && !HOOKED.getAndSet(true)) {
            Schedulers.onScheduleHook(ReactorContexts.class.getName(), task -> {
                Place place = FOLLOWING.get() ? Place.current() : null;
                return place == null ? task : () -> place.run(task);
            });
        }
        Flux<T> written =
                source.contextWrite(chain -> write(chain, upstream.context)).hide();
        return Flux.from(subscriber -> upstream.run(
                () -> written.subscribe(new Border<T>(Operators.toCoreSubscriber(subscriber), upstream, downstream))));
    }

    private record Border<T>(CoreSubscriber<? super T> actual, Place upstream, Place downstream)
            implements CoreSubscriber<T> {

        @Override
        public Context currentContext() {
            return actual.currentContext();
        }

        @Override
        public void onSubscribe(Subscription source) {
            downstream.run(() -> actual.onSubscribe(new Subscription() {
                @Override
                public void request(long count) {
                    upstream.run(() -> source.request(count));
                }

                @Override
                public void cancel() {
                    source.cancel();
                }
            }));
        }

        @Override
        public void onNext(T value) {
            downstream.run(() -> actual.onNext(value));
        }

        @Override
        public void onError(Throwable error) {
            downstream.run(() -> actual.onError(error));
        }

        @Override
        public void onComplete() {
            downstream.run(actual::onComplete);
        }
    }
}
