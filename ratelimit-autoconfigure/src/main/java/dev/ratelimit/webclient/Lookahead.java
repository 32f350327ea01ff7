package dev.ratelimit.webclient;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;
import org.reactivestreams.Subscription;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferFactory;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import reactor.core.CoreSubscriber;
import reactor.core.publisher.Flux;
import reactor.core.publisher.FluxSink;
import reactor.util.context.Context;

/**
 * Reads the start of a body, one buffer at a time, and then lets the rest through to one later subscriber.
 * Buffers that are read here are released here.
 */
abstract class Lookahead implements CoreSubscriber<DataBuffer> {

    private final Context context;
    private @Nullable Subscription upstream;
    private boolean looking = true;

    private boolean cancelled;
    private boolean done;
    private @Nullable Throwable failure;
    private @Nullable DataBuffer early;
    private volatile @Nullable FluxSink<DataBuffer> downstream;
    private boolean subscribed;
    private volatile boolean touched;

    Lookahead(Context context) {
        this.context = context;
    }

    /** Decoders join a line from several buffers, which works only if all are of one kind. */
    private volatile DataBufferFactory buffers = DefaultDataBufferFactory.sharedInstance;

    /** Takes bytes from the start; true for more. */
    abstract boolean look(byte[] bytes);

    /** Looking is over, because of {@link #look}, {@link #stopLooking}, the body's end or its failure. */
    abstract void looked(boolean ended, @Nullable Throwable error);

    /** A buffer of the rest goes by. */
    void passing(DataBuffer buffer) {}

    /** The rest has ended, failed or been cancelled. */
    void finished(@Nullable Throwable error) {}

    @Override
    public final Context currentContext() {
        return context;
    }

    @Override
    public final void onSubscribe(Subscription subscription) {
        boolean gone;
        synchronized (this) {
            upstream = subscription;
            gone = cancelled;
        }
        if (gone) {
            subscription.cancel();
        } else {
            subscription.request(1);
        }
    }

    @Override
    public final void onNext(DataBuffer buffer) {
        FluxSink<DataBuffer> sink = downstream;
        if (sink == null) {
            boolean consumed;
            boolean more = false;
            synchronized (this) {
                consumed = looking || cancelled;
                if (looking && !cancelled) {
                    buffers = buffer.factory();
                    byte[] bytes = new byte[buffer.readableByteCount()];
                    buffer.read(bytes);
                    more = look(bytes);
                    looking = more;

                } else if (!consumed && downstream == null) {
                    passing(buffer);
                    early = buffer;

                    return;
                }
                sink = downstream;
            }
            if (consumed) {
                DataBufferUtils.release(buffer);
                afterLook(more);
                return;
            }
        }
        touched = true;
        passing(buffer);
        requireNonNull(sink).next(buffer);
    }

    private void afterLook(boolean more) {
        if (more) {
            requireNonNull(upstream).request(1);
        } else if (!isCancelled()) {
            looked(false, null);
        }
    }

    @Override
    public final void onComplete() {
        terminate(null);
    }

    @Override
    public final void onError(Throwable error) {
        terminate(error);
    }

    private void terminate(@Nullable Throwable error) {
        boolean wasLooking;
        FluxSink<DataBuffer> sink;
        synchronized (this) {
            wasLooking = looking && !cancelled;
            looking = false;
            done = true;
            failure = error;
            sink = downstream;
        }
        if (wasLooking) {
            looked(error == null, error);
            return;
        }
        finished(error);
        if (sink != null) {
            end(sink, error);
        }
    }

    private static void end(FluxSink<DataBuffer> sink, @Nullable Throwable error) {
        if (error == null) {
            sink.complete();
        } else {
            sink.error(error);
        }
    }

    final void stopLooking() {
        synchronized (this) {
            if (!looking || cancelled) {
                return;
            }
            looking = false;
        }
        looked(false, null);
    }

    final synchronized boolean isLooking() {
        return looking && !cancelled;
    }

    private synchronized boolean isCancelled() {
        return cancelled;
    }

    final synchronized boolean hasEnded() {
        return done;
    }

    final synchronized boolean isSubscribed() {
        return subscribed;
    }

    /** Whether the subscriber has neither taken nor asked for anything since this was last asked. */
    final boolean untouched() {
        FluxSink<DataBuffer> sink = downstream;
        boolean untouched = !touched && (sink == null || sink.requestedFromDownstream() == 0);
        touched = false;
        return untouched;
    }

    final void cancel() {
        Subscription subscription;
        DataBuffer unread;
        synchronized (this) {
            if (cancelled) {
                return;
            }
            cancelled = true;
            subscription = done ? null : upstream;
            unread = early;
            early = null;
        }
        DataBufferUtils.release(unread);
        if (subscription != null) {
            subscription.cancel();
        }
        finished(null);
    }

    /** The given start, then the rest. Like the body it stands for, it can be read once. */
    final Flux<DataBuffer> after(byte[] start) {
        return Flux.<DataBuffer>create(sink -> attach(sink, start))
                .doOnDiscard(DataBuffer.class, DataBufferUtils::release);
    }

    private void attach(FluxSink<DataBuffer> sink, byte[] start) {
        synchronized (this) {
            if (subscribed || cancelled) {
                sink.error(new IllegalStateException("The body has already been read or released"));
                return;
            }
            subscribed = true;
        }
        sink.onCancel(this::cancel);

        if (start.length > 0) {
            sink.next(buffers.wrap(start));
        }
        // The one buffer that was asked for earlier may come at any moment, and must keep its place.
        while (true) {
            DataBuffer next;
            synchronized (this) {
                next = early;
                early = null;
                if (next == null) {
                    downstream = sink;

                    if (!done) {
                        break;
                    }
                }
            }
            if (next == null) {
                end(sink, failure);
                return;
            }

            sink.next(next);
        }
        sink.onRequest(requireNonNull(upstream)::request);
    }
}
