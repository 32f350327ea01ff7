package dev.ratelimit.bedrock;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.ratelimit.CallOutcome;
import dev.ratelimit.RateLimitException;
import dev.ratelimit.Reply;
import dev.ratelimit.internal.call.Attempt;
import dev.ratelimit.internal.call.Call;
import dev.ratelimit.internal.call.ReplyCall;
import dev.ratelimit.internal.provider.HeaderView;
import java.lang.reflect.Proxy;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import software.amazon.awssdk.awscore.AwsResponse;
import software.amazon.awssdk.awscore.eventstream.EventStreamResponseHandler;
import software.amazon.awssdk.core.async.SdkPublisher;
import software.amazon.awssdk.services.bedrockruntime.model.ConverseStreamResponseHandler;
import software.amazon.awssdk.services.bedrockruntime.model.InvokeModelWithResponseStreamResponseHandler;
import software.amazon.awssdk.services.bedrockruntime.model.MessageStartEvent;

/** A call of the asynchronous client in the attempt loop. A stream's handler hears only of the attempt that counts. */
final class AsyncCall implements Call.Transport {

    private static final HeaderView EVENTS = HeaderView.ofSingle(Map.of("Content-Type", "application/x-ndjson"));

    private final Call call;
    private final Function<@Nullable Object, CompletableFuture<?>> send;
    private final @Nullable EventStreamResponseHandler<Object, Object> handler;
    private final CompletableFuture<@Nullable Object> result = new CompletableFuture<>();
    private volatile @Nullable CompletableFuture<?> running;
    private volatile @Nullable Throwable lastFailure;

    @SuppressWarnings("unchecked") // The handler gets only what the SDK has made for it.
    AsyncCall(
            Call call,
            Function<@Nullable Object, CompletableFuture<?>> send,
            @Nullable EventStreamResponseHandler<?, ?> handler) {
        this.call = call;
        this.send = send;
        this.handler = (EventStreamResponseHandler<Object, Object>) handler;
    }

    CompletableFuture<?> start() {
        result.whenComplete((value, error) -> {
            if (error != null) {
                call.cancel();
                stop();
            }
        });
        call.start(this);
        return result;
    }

    private void stop() {
        CompletableFuture<?> attempt = running;
        if (attempt != null && result.isDone()) {
            attempt.cancel(true);
        }
    }

    @Override
    public void send(Attempt attempt) {
        attempt.inContext(() -> {
            Events events = handler == null ? null : new Events(attempt, handler);
            try {
                CompletableFuture<?> sent = send.apply(events == null ? null : events.asHandler());
                running = sent;
                stop();
                sent.whenComplete((value, error) ->
                        ended(attempt, events, value, error instanceof CompletionException ? error.getCause() : error));
            } catch (RuntimeException e) {
                ended(attempt, events, null, e);
            }
        });
    }

    private void ended(Attempt attempt, @Nullable Events events, @Nullable Object value, @Nullable Throwable error) {
        if (result.isDone()) {
            return;
        }
        Reply reply = error != null
                ? BedrockReplies.ofFailure(error)
                : value instanceof AwsResponse response ? BedrockReplies.of(response) : Reply.success();
        if (events != null && events.delivered) {
            byte[] last = error == null || reply == null ? new byte[0] : (reply.body() + "\n").getBytes(UTF_8);
            attempt.pass(last, 0, last.length);
            finish(value, error, attempt.close(reply == null ? Attempt.Body.CUT : Attempt.Body.OPEN));
            return;
        }
        lastFailure = error;
        Attempt.Decision decision = reply == null ? failed(attempt, requireNonNull(error)) : answered(attempt, reply);
        if (decision.retry()) {
            attempt.retry();
        } else if (error == null) {
            result.complete(value);
        } else {
            fail(error, decision.outcome());
        }
    }

    private static Attempt.Decision failed(Attempt attempt, Throwable error) {
        CallOutcome outcome = attempt.failed(error);
        return new Attempt.Decision(outcome == null, outcome);
    }

    private static Attempt.Decision answered(Attempt attempt, Reply reply) {
        byte[] body = reply.body().getBytes(UTF_8);
        attempt.head(reply.status(), ReplyCall.headersOf(reply), 1);
        attempt.hold(body, 0, body.length);
        return attempt.decide(Attempt.Body.ENDED, () -> false);
    }

    @Override
    public void giveUp(CallOutcome outcome) {
        Throwable last = lastFailure;
        fail(
                last != null ? last : BedrockReplies.throttling(new RateLimitException(outcome)),
                last != null ? outcome : null);
    }

    private void fail(Throwable error, @Nullable CallOutcome outcome) {
        Throwable told = outcome == null ? error : outcome.attachTo(error);
        try {
            if (handler != null) {
                handler.exceptionOccurred(told);
            }
        } finally {
            finish(null, told, null);
        }
    }

    /** As the SDK's own futures do, this one fails with the cause wrapped. */
    private void finish(@Nullable Object value, @Nullable Throwable error, @Nullable CallOutcome outcome) {
        if (error == null) {
            result.complete(value);
        } else {
            result.completeExceptionally(new CompletionException(outcome == null ? error : outcome.attachTo(error)));
        }
    }

    /** Keeps one attempt's stream from the caller's handler until its first output, so that an error before that is retried unseen. */
    private final class Events implements EventStreamResponseHandler<Object, Object> {

        private final Attempt attempt;
        private final EventStreamResponseHandler<Object, Object> callers;
        private volatile @Nullable Object response;
        private volatile boolean delivered;

        Events(Attempt attempt, EventStreamResponseHandler<Object, Object> callers) {
            this.attempt = attempt;
            this.callers = callers;
        }

        Object asHandler() {
            Class<?> type = (Object) callers instanceof ConverseStreamResponseHandler
                    ? ConverseStreamResponseHandler.class
                    : InvokeModelWithResponseStreamResponseHandler.class;
            return Proxy.newProxyInstance(
                    type.getClassLoader(),
                    new Class<?>[] {type},
                    (self, method, arguments) -> AopUtils.invokeJoinpointUsingReflection(this, method, arguments));
        }

        @Override
        public void responseReceived(Object received) {
            response = received;
        }

        @Override
        public void onEventStream(SdkPublisher<Object> events) {
            // The event that starts a message carries no output yet.
            Flux.from(events)
                    .bufferUntil(event -> !(event instanceof MessageStartEvent))
                    .switchOnFirst(
                            (first, all) -> {
                                if (!first.isOnError()) {
                                    deliver(all.flatMapIterable(Function.identity(), 1));
                                }
                                return Mono.empty();
                            },
                            false)
                    .subscribe(null, error -> fail(error, null));
        }

        private void deliver(Flux<Object> events) {
            attempt.head(200, EVENTS, 1);
            attempt.decide(Attempt.Body.OPEN, () -> false);
            delivered = true;
            callers.responseReceived(requireNonNull(response));
            callers.onEventStream(SdkPublisher.adapt(events.doOnNext(event -> {
                byte[] line = BedrockReplies.line(event);
                attempt.pass(line, 0, line.length);
            })));
        }

        @Override
        public void exceptionOccurred(Throwable error) {
            if (delivered || result.isCancelled()) {
                callers.exceptionOccurred(error);
            }
        }

        @Override
        public void complete() {
            if (delivered) {
                callers.complete();
            }
        }
    }
}
