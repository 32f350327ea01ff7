package dev.ratelimit.webclient;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.call.Reroute;
import dev.ratelimit.provider.HeaderView;
import dev.ratelimit.spring.SpringHeaders;
import java.io.ByteArrayOutputStream;
import java.net.URI;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import org.springframework.core.codec.Hints;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferFactory;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.core.io.buffer.DefaultDataBufferFactory;
import org.springframework.http.HttpCookie;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.client.reactive.ClientHttpRequest;
import org.springframework.http.codec.HttpMessageWriter;
import org.springframework.util.LinkedMultiValueMap;
import org.springframework.util.MultiValueMap;
import org.springframework.web.reactive.function.BodyInserter;
import org.springframework.web.reactive.function.client.ClientRequest;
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

    /** The largest request that providers take. */
    private static final int MOST_JSON = 32 * 1024 * 1024;

    private static final int MOST_OTHER = 1024 * 1024;

    private final ClientRequest original;
    private final List<HttpMessageWriter<?>> writers;
    /** A copy for the writers to change, dropped once they are done so that a waiting call does not hold it. */
    private @Nullable HttpHeaders headers;

    private final Map<String, List<String>> written = new LinkedHashMap<>(4);
    private @Nullable MultiValueMap<String, HttpCookie> cookies;
    private @Nullable List<Supplier<? extends Mono<Void>>> commitActions;
    private @Nullable MonoSink<RequestBytes> ready;
    private byte @Nullable [] bytes;
    private boolean single;
    private boolean opaque;
    private @Nullable Function<ClientHttpRequest, Mono<Void>> stream;
    private @Nullable Runnable abandon;
    private volatile boolean streamed;

    private RequestBytes(ClientRequest original, List<HttpMessageWriter<?>> writers) {
        this.original = original;
        this.writers = writers;
    }

    static Mono<RequestBytes> of(ClientRequest request, List<HttpMessageWriter<?>> writers) {
        return Mono.create(sink -> {
            RequestBytes capture = new RequestBytes(request, writers);
            capture.ready = sink;
            Disposable writing = request.body()
                    .insert(capture, capture)
                    .subscribe(null, sink::error, capture::signal, Context.of(sink.contextView()));
            sink.onCancel(writing);
        });
    }

    /** For a client whose writers are unknown: the inserter runs when the request is sent. */
    static RequestBytes opaque(ClientRequest request) {
        RequestBytes unread = new RequestBytes(request, List.of());
        unread.opaque = true;
        return unread;
    }

    private void signal() {
        MonoSink<RequestBytes> sink = ready;
        ready = null;
        if (sink != null) {
            if (headers != null) {
                headers.forEach((name, values) -> {
                    if (!values.equals(original.headers().get(name))) {
                        written.put(name, values);
                    }
                });
                headers = null;
            }
            sink.success(this);
        }
    }

    byte @Nullable [] bytes() {
        return bytes;
    }

    /** The caller's own headers, and the type that a writer chose, which an alternative needs too. */
    HeaderView view() {
        List<String> type = written.get(HttpHeaders.CONTENT_TYPE);
        HeaderView own = new SpringHeaders(original.headers());
        return type == null
                ? own
                : new HeaderView() {
                    @Override
                    public @Nullable String first(String name) {
                        return own.first(name);
                    }

                    @Override
                    public void forEach(BiConsumer<String, String> action) {
                        own.forEach(action);
                        if (own.first(HttpHeaders.CONTENT_TYPE) == null) {
                            action.accept(HttpHeaders.CONTENT_TYPE, type.get(0));
                        }
                    }
                };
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

    ClientRequest request(@Nullable Reroute reroute) {
        ClientRequest.Builder builder = ClientRequest.from(original).attribute(LIMITED, true);
        if (reroute != null) {
            return builder.url(reroute.uri())
                    .cookies(Map::clear)
                    .headers(all -> replace(all, reroute))
                    .body((message, context) -> {
                        // Again at the last moment, since later filters may have added the original's credentials.
                        replace(message.getHeaders(), reroute);
                        message.getCookies().clear();
                        message.getHeaders().setContentLength(reroute.body().length);
                        return message.writeWith(
                                Mono.fromSupplier(() -> message.bufferFactory().wrap(reroute.body())));
                    })
                    .build();
        }
        return (SpringHeaders.hasControl(original.headers()) ? builder.headers(SpringHeaders::removeControl) : builder)
                .body(this::insert)
                .build();
    }

    private static void replace(HttpHeaders target, Reroute reroute) {
        List.copyOf(target.headerNames()).stream()
                .filter(name -> !Reroute.isPortable(name) && !name.equalsIgnoreCase(HttpHeaders.HOST))
                .forEach(target::remove);
        reroute.headers().forEach(target::put);
    }

    private Mono<Void> insert(ClientHttpRequest message, BodyInserter.Context context) {
        HttpHeaders target = message.getHeaders();
        SpringHeaders.removeControl(target);
        if (opaque) {
            streamed = true;
            return original.body().insert(message, context);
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
        byte[] body = bytes;
        if (body == null) {
            return message.setComplete();
        }
        // A connector sends a Mono with its length and a Flux in chunks.
        Mono<DataBuffer> buffer =
                Mono.fromSupplier(() -> message.bufferFactory().wrap(body));
        return message.writeWith(single ? buffer : Flux.from(buffer).hide());
    }

    @Override
    public Mono<Void> writeWith(Publisher<? extends DataBuffer> body) {
        if (body instanceof Mono<? extends DataBuffer> mono) {
            single = true;
            return mono.doOnNext(buffer -> {
                        bytes = new byte[buffer.readableByteCount()];
                        buffer.read(bytes);
                        DataBufferUtils.release(buffer);
                    })
                    .then();
        }
        String type = requireNonNullElse(getHeaders().getFirst(HttpHeaders.CONTENT_TYPE), "");
        return Mono.create(done -> {
            Collector collector =
                    new Collector(done, type.contains("json") && !type.contains("nd") ? MOST_JSON : MOST_OTHER);
            done.onCancel(collector::cancel);
            Flux.from(body).subscribe(collector);
        });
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
                bytes = start.toByteArray();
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
        headers = headers != null ? headers : HttpHeaders.copyOf(original.headers());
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
        return DefaultDataBufferFactory.sharedInstance;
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
        return writers;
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
