package dev.ratelimit.webclient;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.internal.admission.ConnectionPool;
import dev.ratelimit.internal.call.Attempt;
import dev.ratelimit.internal.call.Call;
import dev.ratelimit.internal.call.CallContext;
import dev.ratelimit.internal.call.CallRequest;
import dev.ratelimit.internal.call.ControlHeaders;
import dev.ratelimit.internal.call.Endpoint;
import dev.ratelimit.internal.call.Engine;
import dev.ratelimit.internal.call.Reroute;
import dev.ratelimit.internal.call.Watches;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.retry.Delivery;
import dev.ratelimit.internal.spring.Fields;
import dev.ratelimit.internal.spring.ReactorContexts;
import dev.ratelimit.internal.spring.Redirects;
import dev.ratelimit.internal.spring.SecretHeaders;
import dev.ratelimit.internal.spring.SpringHeaders;
import java.net.http.HttpClient;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import org.springframework.http.client.reactive.JdkClientHttpConnector;
import org.springframework.http.codec.HttpMessageWriter;
import org.springframework.util.ReflectionUtils;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import org.springframework.web.reactive.function.client.ExchangeFunctions;
import org.springframework.web.reactive.function.client.ExchangeStrategies;
import reactor.core.Disposable;
import reactor.core.publisher.BaseSubscriber;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.MonoSink;
import reactor.util.context.Context;

/** One subscription's way through the attempt loop. */
final class WebClientCall implements Call.Transport {

    /** Where Micrometer keeps the current observation in a Reactor context. */
    private static final String OBSERVATION = "micrometer.observation";

    private final Engine engine;
    private final RequestBytes request;
    private final ExchangeFunction next;
    private final boolean direct;
    private final MonoSink<ClientResponse> sink;
    private final Context context;

    /** Null until the request has been written. */
    private volatile @Nullable Call call;

    private volatile @Nullable Disposable writing;
    private volatile @Nullable Disposable exchange;
    private volatile @Nullable Reader reader;
    private volatile boolean cancelled;

    /** Hands over the last answer, in case waiting for a retry comes to nothing. */
    private @Nullable Consumer<CallOutcome> kept;

    private WebClientCall(
            Engine engine, RequestBytes request, ExchangeFunction next, boolean direct, MonoSink<ClientResponse> sink) {
        this.direct = direct;
        this.engine = engine;
        this.request = request;
        this.next = next;
        this.sink = sink;
        this.context = Context.of(sink.contextView());
    }

    /** {@code writers} are the client's own, or null if they are unknown. With {@code direct}, no filter comes after ours. */
    static Mono<ClientResponse> of(
            Engine engine,
            Endpoint endpoint,
            ClientRequest request,
            @Nullable List<HttpMessageWriter<?>> writers,
            @Nullable ConnectionPool pool,
            ExchangeFunction next,
            boolean direct) {
        return Mono.defer(() -> {
            AtomicReference<@Nullable WebClientCall> started = new AtomicReference<>();
            return Mono.<ClientResponse>create(sink -> {
                        WebClientCall run = new WebClientCall(
                                engine,
                                new RequestBytes(request, writers, engine.observes(endpoint)),
                                next,
                                direct && writers != null,
                                sink);
                        started.set(run);
                        run.begin(endpoint, pool);
                    })
                    .doOnCancel(() -> releaseUnread(started.get()));
        });
    }

    /** As without the starter: a cancel after the response releases a body that nobody has begun to read. */
    private static void releaseUnread(@Nullable WebClientCall run) {
        Reader reader = run == null ? null : run.reader;
        if (reader != null && !reader.isSubscribed()) {
            reader.cancel();
        }
    }

    private void begin(Endpoint endpoint, @Nullable ConnectionPool pool) {
        sink.onCancel(this::cancel);
        HeaderView headers = request.view();
        ControlHeaders options = engine.options(headers, ReactorContexts.read(context));
        if (context.getOrDefault(Watches.ID, null) instanceof String watch) {
            engine.watches().bind(watch, () -> {
                cancel();
                sink.success();
            });
        }
        write(() -> queue(endpoint, pool, headers, options));
    }

    private void write(Runnable then) {
        if (cancelled) {
            return;
        }
        Disposable subscription = request.write(context, then, this::fail);
        if (call == null) {
            writing = subscription;
            if (cancelled) {
                subscription.dispose();
            }
        }
    }

    private void queue(Endpoint endpoint, @Nullable ConnectionPool pool, HeaderView headers, ControlHeaders options) {
        CallRequest neutral = new CallRequest(
                request.getMethod().name(),
                request.getURI(),
                headers,
                request.bytes(),
                request.bytes() != null,
                request::replayable,
                context.getOrDefault(OBSERVATION, null),
                request.isExact(),
                pool);
        Call queued = engine.call(endpoint, neutral, options);
        call = queued;
        if (cancelled) {
            cancel();
        } else {
            queued.start(this);
        }
    }

    /** The request could not be written. Until it has been sent, that ends the call; after that the exchange fails. */
    private void fail(Throwable error) {
        if (request.replayable()) {
            cancel();
            sink.error(error);
        }
    }

    private void cancel() {
        cancelled = true;
        Call queued = call;
        Disposable unwritten = writing;
        if (queued != null) {
            queued.cancel();
        } else if (unwritten != null) {
            unwritten.dispose();
        }
        stop();
        request.discard();
    }

    private void stop() {
        Disposable running = exchange;
        Reader reading = reader;
        if (running != null) {
            running.dispose();
        }
        if (reading != null) {
            reading.cancel();
        }
    }

    @Override
    public void send(Attempt attempt) {
        attempt.inContext(() -> {
            Head head = new Head(attempt);
            exchange = head;
            if (!cancelled) {
                try {
                    Mono.defer(() -> exchange(attempt)).subscribe(head);
                } catch (Error fatal) {
                    // Reactor throws these instead of signalling them, and on this thread nobody would hear of it.
                    head.hookOnError(fatal);
                }
            }
        });
    }

    private Mono<ClientResponse> exchange(Attempt attempt) {
        Reroute reroute = attempt.reroute();
        ExchangeFunction way = reroute == null || reroute.secrets().isEmpty() ? next : neverFollowing(next);
        return way.exchange(request.request(attempt, reroute, direct));
    }

    /** The JDK's connector cannot be told about one request's redirects, so that goes through a copy of it, past later filters. */
    private static ExchangeFunction neverFollowing(ExchangeFunction chain) {
        Object end = Fields.last(chain, ExchangeFunction.class);
        if (Fields.read(end, "connector") instanceof JdkClientHttpConnector connector
                && Fields.read(connector, "httpClient") instanceof HttpClient client
                && client.followRedirects() != HttpClient.Redirect.NEVER
                && Fields.read(end, "strategies") instanceof ExchangeStrategies codecs) {
            JdkClientHttpConnector copy = new JdkClientHttpConnector(SecretHeaders.neverFollowing(client));
            ReflectionUtils.shallowCopyFieldState(connector, copy);
            return ExchangeFunctions.create(copy, codecs);
        }
        return chain;
    }

    @Override
    public boolean retriesByItself() {
        return request.hasRetryPolicy();
    }

    @Override
    public void giveUp(CallOutcome outcome) {
        request.discard();
        if (kept != null) {
            kept.accept(outcome);
        } else {
            sink.error(new RateLimitException(outcome));
        }
    }

    private void deliver(ClientResponse response, Flux<DataBuffer> body, @Nullable CallOutcome outcome) {
        // The variant that takes a function, because the other one would subscribe to the original body again.
        ClientResponse.Builder builder = response.mutate().body(original -> body);
        sink.success((outcome == null
                        ? builder
                        : builder.headers(headers -> headers.set(CallOutcome.HEADER, outcome.toHeader())))
                .build());
    }

    private static Flux<DataBuffer> whole(byte[] bytes) {
        return bytes.length == 0
                ? Flux.empty()
                : Flux.from(Mono.fromSupplier(() -> DefaultDataBufferFactory.sharedInstance.wrap(bytes)));
    }

    private final class Head extends BaseSubscriber<ClientResponse> {
        private final Attempt attempt;

        /** A later filter or the connector may make a call of its own, which must not wait for this one. */
        private final Context sending;

        private boolean answered;

        Head(Attempt attempt) {
            this.attempt = attempt;
            this.sending = context.put(CallContext.SENDING, attempt.scope());
        }

        @Override
        public Context currentContext() {
            return sending;
        }

        @Override
        protected void hookOnNext(ClientResponse response) {
            // From here the body's subscription is the one to cancel.
            exchange = null;
            if (response.statusCode().isError()
                    && Redirects.answersLaterGet(
                            request.getMethod(),
                            request.sent(),
                            response,
                            response.headers().asHttpHeaders())) {
                attempt.reached(Delivery.CARRIED_OUT);
            }
            Reader body = new Reader(
                    attempt,
                    response,
                    attempt.head(
                            response.statusCode().value(),
                            new SpringHeaders(response.headers().asHttpHeaders()),
                            1));
            answered = true;
            reader = body;
            body.start();
            if (cancelled) {
                body.cancel();
            }
        }

        @Override
        protected void hookOnComplete() {
            hookOnError(answered ? null : new IllegalStateException("The exchange ended without a response"));
        }

        @Override
        protected void hookOnError(@Nullable Throwable error) {
            if (error == null) {
                return;
            }

            CallOutcome outcome = answered ? attempt.close(Attempt.Body.CUT) : attempt.failed(error);
            if (outcome == null && !answered) {
                kept = last -> sink.error(last.attachTo(error));
                attempt.retry();
            } else if (!cancelled) {
                request.discard();
                sink.error(outcome == null ? error : outcome.attachTo(error));
            }
        }
    }

    private final class Reader extends Lookahead {
        private final Attempt attempt;
        private final ClientResponse response;
        private final boolean wanted;
        private volatile @Nullable Runnable cancelTimer;
        private byte[] scratch = {};
        /** The body may end between the decision to look no further and the attempt's hearing of it. */
        private final AtomicInteger steps = new AtomicInteger();

        private volatile @Nullable Throwable cut;

        Reader(Attempt attempt, ClientResponse response, boolean wanted) {
            super(context);
            this.attempt = attempt;
            this.response = response;
            this.wanted = wanted;
        }

        void start() {
            response.body((message, extraction) -> message.getBody()).subscribe(this);
            if (!wanted) {
                stopLooking();
            } else if (Double.isFinite(attempt.holdSeconds()) && isLooking()) {
                cancelTimer = engine.ticker().schedule(attempt.holdSeconds(), this::stopLooking);
            }
        }

        @Override
        boolean look(byte[] bytes) {
            return attempt.hold(bytes, 0, bytes.length) && wanted;
        }

        @Override
        void looked(boolean ended, @Nullable Throwable error) {
            Runnable timer = cancelTimer;
            if (timer != null) {
                timer.run();
            }
            Attempt.Decision decision = attempt.decide(
                    ended ? Attempt.Body.ENDED : error != null ? attempt.cut(error) : Attempt.Body.OPEN,
                    this::untouched);
            closeWhenBoth();
            byte[] held = attempt.held();
            if (decision.retry()) {
                reader = null;
                cancel();
                kept = attempt.heldWhole() ? outcome -> deliver(response, whole(held), outcome) : null;
                attempt.retry();
            } else {
                request.answered();
                deliver(response, ended ? whole(held) : after(held), decision.outcome());
            }
        }

        @Override
        void passing(DataBuffer buffer) {
            if (attempt.watches()) {
                int length = buffer.readableByteCount();
                scratch = length <= scratch.length ? scratch : new byte[Math.max(length, 1024)];
                int position = buffer.readPosition();
                buffer.read(scratch, 0, length).readPosition(position);
                attempt.pass(scratch, 0, length);
            }
        }

        @Override
        void finished(@Nullable Throwable error) {
            cut = error != null ? error : cut;
            closeWhenBoth();
        }

        private void closeWhenBoth() {
            if (steps.incrementAndGet() >= 2) {
                Throwable error = cut;
                CallOutcome outcome = attempt.close(
                        error != null ? Attempt.Body.CUT : hasEnded() ? Attempt.Body.ENDED : Attempt.Body.OPEN);
                if (outcome != null && error != null) {
                    outcome.attachTo(error);
                }
            }
        }
    }
}
