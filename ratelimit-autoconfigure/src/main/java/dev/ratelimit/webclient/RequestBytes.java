package dev.ratelimit.webclient;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.internal.call.Attempt;
import dev.ratelimit.internal.call.BodyCopy;
import dev.ratelimit.internal.call.Reroute;
import dev.ratelimit.internal.provider.HeaderView;
import dev.ratelimit.internal.retry.Delivery;
import dev.ratelimit.internal.spring.ClientPools;
import dev.ratelimit.internal.spring.SecretHeaders;
import dev.ratelimit.internal.spring.SpringHeaders;
import java.io.ByteArrayOutputStream;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import org.springframework.core.codec.Hints;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferFactory;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.core.io.buffer.DefaultDataBuffer;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import org.springframework.http.HttpCookie;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.client.reactive.ClientHttpRequest;
import org.springframework.http.codec.HttpMessageWriter;
import org.springframework.util.LinkedMultiValueMap;
import org.springframework.util.MultiValueMap;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.reactive.function.BodyInserter;
import org.springframework.web.reactive.function.BodyInserters;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.ExchangeStrategies;
import reactor.core.Disposable;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.MonoSink;
import reactor.util.context.Context;

/**
 * Lets a request's inserter write once, with the client's own codecs and before any connection, and writes the
 * result again for each attempt. A body that goes on past a bound is streamed, and can be sent only once.
 */
final class RequestBytes implements ClientHttpRequest, BodyInserter.Context {

    static final String LIMITED = RequestBytes.class.getName();

    /** A publisher's body would stream without the starter, so only so much of one is kept. */
    private static final int MOST_JSON =
            (int) Math.min(BodyCopy.MOST_BYTES, Runtime.getRuntime().maxMemory() / 64);

    private static final int MOST_OTHER = 1024 * 1024;

    private static final Class<?> VALUE = BodyInserters.fromValue("").getClass();

    /** Text is given room for three bytes a character, which is seldom needed, so these buffers start small and grow. */
    private static final DataBufferFactory BUFFERS = new DefaultDataBufferFactory() {
        @Override
        public DefaultDataBuffer allocateBuffer(int capacity) {
            return super.allocateBuffer(Math.min(capacity, DEFAULT_INITIAL_CAPACITY));
        }
    };

    private static final Supplier<List<HttpMessageWriter<?>>> USUAL_WRITERS =
            SingletonSupplier.of(() -> ExchangeStrategies.withDefaults().messageWriters());

    private final ClientRequest original;
    private final boolean observed;

    /** Null if the client's are unknown: then {@link #bytes} only size the call, until the first attempt brings the writers. */
    private volatile @Nullable List<HttpMessageWriter<?>> writers;

    /** A copy for the writers to change, dropped once they are done so that a waiting call does not hold it. */
    private @Nullable HttpHeaders headers;

    /** The headers that the writers set, less a length that {@link #sized} stands for. */
    private Map<String, List<String>> written = Map.of();

    private @Nullable MultiValueMap<String, HttpCookie> cookies;
    private @Nullable List<Supplier<? extends Mono<Void>>> commitActions;
    private @Nullable Runnable ready;
    private @Nullable ByteBuffer bytes;
    private boolean single;
    private boolean sized;
    private @Nullable Function<ClientHttpRequest, Mono<Void>> stream;
    private @Nullable Runnable abandon;
    private volatile boolean streamed;
    private volatile @Nullable ClientHttpRequest sent;

    /** With {@code observed}, no more is kept of a publisher than tells its model. */
    RequestBytes(ClientRequest original, @Nullable List<HttpMessageWriter<?>> writers, boolean observed) {
        this.observed = observed;
        this.original = original;
        this.writers = writers;
    }

    boolean hasRetryPolicy() {
        return original.attributes().containsKey(RateLimitFilter.RETRIES_BY_ITSELF);
    }

    /** Whether the body is a plain value, which can be written twice. */
    private boolean isValue() {
        return original.body().getClass() == VALUE;
    }

    /** Whether {@link #bytes} are what the client would send. */
    boolean isExact() {
        return writers != null;
    }

    /** Runs {@code then} as soon as the request can be sent; what that throws also goes to {@code failed}. */
    Disposable write(Context context, Runnable then, Consumer<Throwable> failed) {
        ready = () -> {
            try {
                then.run();
            } catch (RuntimeException e) {
                failed.accept(e);
            }
        };
        Mono<Void> insert = Mono.defer(() -> original.body().insert(this, this));
        return (writers != null ? insert : isValue() ? insert.onErrorComplete() : Mono.<Void>empty())
                .subscribe(null, failed, this::signal, context);
    }

    private void signal() {
        Runnable then = ready;
        ready = null;
        if (then != null) {
            if (headers != null) {
                keepChanges(headers);
                headers = null;
            }
            then.run();
        }
    }

    private void keepChanges(HttpHeaders after) {
        sized = bytes != null && Integer.toString(bytes.remaining()).equals(after.getFirst(HttpHeaders.CONTENT_LENGTH));
        Map<String, List<String>> changed = new HashMap<>(2);
        after.forEach((name, values) -> {
            if (!(sized && name.equalsIgnoreCase(HttpHeaders.CONTENT_LENGTH))
                    && !values.equals(original.headers().get(name))) {
                changed.put(name, values);
            }
        });
        written = changed.isEmpty() ? Map.of() : changed;
    }

    @Nullable
    ByteBuffer bytes() {
        return bytes;
    }

    HeaderView view() {
        return new SpringHeaders(original.headers());
    }

    /** The connector's own request for the latest attempt. */
    @Nullable
    ClientHttpRequest sent() {
        return sent;
    }

    boolean replayable() {
        return !streamed;
    }

    /** The call is over: a stream that was never sent lets go of its source. */
    void discard() {
        if (abandon != null && !streamed) {
            abandon.run();
        }
    }

    /** The answer is final, so our copy of the body need not outlive it. */
    void answered() {
        discard();
        bytes = null;
        sent = null;
    }

    /** With {@code direct}, no later filter can replace the body, so the attempt hears whether the client has asked for it. */
    ClientRequest request(Attempt attempt, @Nullable Reroute reroute, boolean direct) {
        boolean watched = direct
                && isExact()
                && bytes != null
                && bytes.hasRemaining()
                && getMethod().equals(HttpMethod.POST);
        attempt.reached(watched ? Delivery.UNSENT : Delivery.UNKNOWN);
        Consumer<ClientHttpRequest> taken = message -> {
            attempt.reached(watched ? Delivery.SENT : Delivery.UNKNOWN);
            attempt.leaves(ClientPools.eventLoop(message));
        };
        ClientRequest.Builder builder = ClientRequest.from(original).attribute(LIMITED, true);
        if (reroute != null) {
            return builder.url(reroute.uri())
                    .cookies(Map::clear)
                    .headers(all -> replace(all, reroute))
                    .body((message, context) -> {
                        // Again at the last moment, since later filters may have added the original's credentials.
                        replace(message.getHeaders(), reroute);
                        SecretHeaders.keep(message, reroute);
                        message.getCookies().clear();
                        message.getHeaders().setContentLength(reroute.body().length);
                        return message.writeWith(buffer(message, ByteBuffer.wrap(reroute.body()), taken));
                    })
                    .build();
        }
        return (SpringHeaders.hasControl(original.headers()) ? builder.headers(SpringHeaders::removeControl) : builder)
                .body((message, context) -> insert(message, context, taken))
                .build();
    }

    private void replace(HttpHeaders target, Reroute reroute) {
        List.copyOf(target.headerNames()).stream()
                .filter(name -> !Reroute.isPortable(name) && !name.equalsIgnoreCase(HttpHeaders.HOST))
                .forEach(target::remove);
        reroute.headers().forEach(target::put);
        List<String> type = written.get(HttpHeaders.CONTENT_TYPE);
        if (type != null) {
            target.putIfAbsent(HttpHeaders.CONTENT_TYPE, type);
        }
    }

    private Mono<Void> insert(
            ClientHttpRequest message, BodyInserter.Context context, Consumer<ClientHttpRequest> taken) {
        sent = message;
        HttpHeaders target = message.getHeaders();
        SpringHeaders.removeControl(target);
        if (writers == null) {
            writers = context.messageWriters();
            bytes = null;
            cookies = null;
            commitActions = null;
            return Mono.<Void>create(
                            done -> done.onCancel(write(Context.of(done.contextView()), done::success, done::error)))
                    .then(Mono.defer(() -> insert(message, context, taken)));
        }
        // What the writers set, such as the type and length, is set at the same point as it would have been.
        written.forEach((name, values) -> {
            if (!name.equalsIgnoreCase(HttpHeaders.CONTENT_TYPE)
                    || !target.containsHeader(name)
                    || original.headers().containsHeader(name)) {
                target.put(name, values);
            }
        });
        if (cookies != null) {
            message.getCookies().addAll(cookies);
        }
        if (commitActions != null) {
            commitActions.forEach(message::beforeCommit);
        }
        if (stream != null) {
            streamed = true;
            return stream.apply(message);
        }
        ByteBuffer body = bytes;
        if (body == null) {
            return message.setComplete();
        }
        if (sized) {
            target.setContentLength(body.remaining());
        }
        // A connector sends a Mono with its length and a Flux in chunks.
        Mono<DataBuffer> buffer = buffer(message, body, taken);
        return message.writeWith(single ? buffer : Flux.from(buffer).hide());
    }

    private static Mono<DataBuffer> buffer(
            ClientHttpRequest message, ByteBuffer body, Consumer<ClientHttpRequest> taken) {
        return Mono.fromSupplier(() -> {
            taken.accept(message);
            return message.bufferFactory().wrap(body.duplicate());
        });
    }

    @Override
    public Mono<Void> writeWith(Publisher<? extends DataBuffer> body) {
        if (body instanceof Mono<? extends DataBuffer> mono) {
            single = true;
            return mono.doOnNext(buffer -> {
                        bytes = take(buffer);
                    })
                    .then();
        }
        String type = requireNonNullElse(getHeaders().getFirst(HttpHeaders.CONTENT_TYPE), "");
        return Mono.create(done -> {
            Collector collector = new Collector(
                    done,
                    observed
                            ? BodyCopy.START_BYTES
                            : type.contains("json") && !type.contains("nd") ? MOST_JSON : MOST_OTHER);
            done.onCancel(collector::cancel);
            Flux.from(body).subscribe(collector);
        });
    }

    /** A large body is not copied. A small one is, if that frees the spare room behind it. */
    private static ByteBuffer take(DataBuffer buffer) {
        int length = buffer.readableByteCount();
        if (buffer instanceof DefaultDataBuffer heap
                && (length > MOST_OTHER || length == heap.capacity())
                && heap.getNativeBuffer().hasArray()) {
            return heap.getNativeBuffer().slice();
        }
        byte[] copy = new byte[length];
        buffer.read(copy);
        DataBufferUtils.release(buffer);
        return ByteBuffer.wrap(copy);
    }

    @Override
    public Mono<Void> writeAndFlushWith(Publisher<? extends Publisher<? extends DataBuffer>> body) {
        return Mono.create(done -> streamLater(message -> message.writeAndFlushWith(body), done, () -> {}));
    }

    /** The inserter is told that writing is over only once it is, since it may hold a file open until then. */
    private void streamLater(Function<ClientHttpRequest, Mono<Void>> write, MonoSink<Void> done, Runnable release) {
        abandon = () -> {
            release.run();
            done.success();
        };
        stream = message -> write.apply(message).doFinally(signal -> done.success());
        signal();
    }

    private final class Collector extends Lookahead {
        private final MonoSink<Void> done;
        private final int most;
        private final ByteArrayOutputStream start = new ByteArrayOutputStream();

        Collector(MonoSink<Void> done, int most) {
            super(Context.of(done.contextView()));
            this.done = done;
            this.most = most;
        }

        @Override
        boolean look(byte[] chunk) {
            start.writeBytes(chunk);
            return start.size() <= most;
        }

        @Override
        void looked(boolean ended, @Nullable Throwable error) {
            if (error != null) {
                done.error(error);
            } else if (ended) {
                bytes = ByteBuffer.wrap(start.toByteArray());
                done.success();
            } else {
                streamLater(message -> message.writeWith(after(start.toByteArray())), done, this::cancel);
            }
        }
    }

    @Override
    public Mono<Void> setComplete() {
        return Mono.empty();
    }

    @Override
    public HttpMethod getMethod() {
        return original.method();
    }

    @Override
    public URI getURI() {
        return original.url();
    }

    @Override
    public HttpHeaders getHeaders() {
        headers = headers != null ? headers : SpringHeaders.copy(original.headers());
        return headers;
    }

    @Override
    public MultiValueMap<String, HttpCookie> getCookies() {
        cookies = cookies != null ? cookies : new LinkedMultiValueMap<>();
        return cookies;
    }

    @Override
    public Map<String, Object> getAttributes() {
        return new HashMap<>(original.attributes());
    }

    @Override
    @SuppressWarnings("TypeParameterUnusedInFormals") // The signature is Spring's.
    public <T> T getNativeRequest() {
        throw new UnsupportedOperationException(
                "A rate-limited body is written before any connection exists; use httpRequest(...) on the request");
    }

    @Override
    public DataBufferFactory bufferFactory() {
        return BUFFERS;
    }

    @Override
    public void beforeCommit(Supplier<? extends Mono<Void>> action) {
        commitActions = commitActions != null ? commitActions : new ArrayList<>();
        commitActions.add(action);
    }

    @Override
    public boolean isCommitted() {
        return false;
    }

    @Override
    public List<HttpMessageWriter<?>> messageWriters() {
        return writers != null ? writers : USUAL_WRITERS.get();
    }

    @Override
    public Optional<org.springframework.http.server.reactive.ServerHttpRequest> serverRequest() {
        return Optional.empty();
    }

    @Override
    public Map<String, Object> hints() {
        return Hints.from(Hints.LOG_PREFIX_HINT, original.logPrefix());
    }
}
