package dev.ratelimit.internal.redis;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.internal.admission.Ticker;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.connection.ReactiveRedisConnection;
import org.springframework.data.redis.connection.ReactiveRedisConnectionFactory;
import org.springframework.data.redis.connection.ReturnType;
import org.springframework.data.redis.core.script.RedisScript;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** The connection: runs scripts within a timeout, keeps Redis's clock, and knows whether Redis can be relied on. */
final class Link {

    static final JsonMapper JSON = new JsonMapper();

    private static final Logger LOG = LoggerFactory.getLogger(Link.class);
    private static final RedisScript<String> LEDGER = script("ledger.lua");
    private static final RedisScript<String> ROLL_CALL = script("roll-call.lua");
    /** A clock that differs by more than this is another server's, or has been set. */
    private static final double CLOCK_JUMP_SECONDS = 1;

    final RedisSettings settings;
    final Ticker ticker;
    final String instance = UUID.randomUUID().toString().substring(0, 13);
    final LongAdder trips = new LongAdder();
    private final ReactiveRedisConnectionFactory factory;
    private final AtomicBoolean calling = new AtomicBoolean();
    private volatile @Nullable ReactiveRedisConnection connection;
    private volatile boolean up;
    private volatile boolean closed;
    private volatile boolean warned;
    private volatile int instances;
    /** Redis's time minus ours. */
    private volatile double offset = Double.NaN;

    private double bestTrip = Double.POSITIVE_INFINITY;

    Link(ReactiveRedisConnectionFactory factory, RedisSettings settings, Ticker ticker) {
        this.factory = factory;
        this.settings = settings;
        this.ticker = ticker;
    }

    private static RedisScript<String> script(String name) {
        try {
            return RedisScript.of(new ClassPathResource(name, Link.class).getContentAsString(UTF_8), String.class);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    boolean isUp() {
        return up && !closed;
    }

    /** The instances that were there when Redis last answered. */
    int instances() {
        return instances == 0 ? settings.expectedInstances() : instances;
    }

    double offset() {
        return offset;
    }

    /** Counts this instance in, which is also the probe that ends an outage. Connecting may block, so it runs apart. */
    Mono<Void> rollCall(double timeout) {
        if (!calling.compareAndSet(false, true)) {
            return Mono.empty();
        }
        Mono<ReactiveRedisConnection> connected = connection != null
                ? Mono.justOrEmpty(connection)
                : Mono.fromCallable(() -> {
                            ReactiveRedisConnection opened = factory.getReactiveConnection();
                            connection = opened;
                            return opened;
                        })
                        .subscribeOn(Schedulers.boundedElastic());
        ObjectNode request =
                JSON.createObjectNode().put("instance", instance).put("leaseMs", Math.round(settings.lease() * 1000));
        return connected
                .flatMap(opened ->
                        run(opened, ROLL_CALL, List.of(settings.prefix() + ":v1:instances"), request, timeout))
                .doOnNext(reply -> {
                    instances = Math.max(1, reply.path("instances").asInt(1));
                    if (warned) {
                        warned = false;
                        LOG.info("Redis answers again; budgets are shared again");
                    }
                    up = true;
                })
                .doOnError(this::down)
                .onErrorComplete()
                .doFinally(signal -> {
                    calling.set(false);
                    if (closed) {
                        close();
                    }
                })
                .then();
    }

    /** The answer is null if Redis gave none in time. */
    void exchange(List<String> keys, ObjectNode request, Consumer<@Nullable JsonNode> answer) {
        trips.increment();
        Mono.justOrEmpty(connection)
                .single()
                .flatMap(open -> run(open, LEDGER, keys, request, settings.timeout()))
                .subscribe(answer, error -> {
                    down(error);
                    answer.accept(null);
                });
    }

    private Mono<JsonNode> run(
            ReactiveRedisConnection open,
            RedisScript<String> script,
            List<String> keys,
            ObjectNode request,
            double timeout) {
        return Mono.defer(() -> {
                    double start = ticker.now();
                    Supplier<ByteBuffer[]> arguments = () -> Stream.concat(
                                    keys.stream().map(key -> key.getBytes(UTF_8)),
                                    Stream.of(JSON.writeValueAsBytes(request)))
                            .map(ByteBuffer::wrap)
                            .toArray(ByteBuffer[]::new);
                    return open.scriptingCommands()
                            .<ByteBuffer>evalSha(script.getSha1(), ReturnType.VALUE, keys.size(), arguments.get())
                            .onErrorResume(
                                    error -> String.valueOf(NestedExceptionUtils.getMostSpecificCause(error)
                                                    .getMessage())
                                            .contains("NOSCRIPT"),
                                    error -> open.scriptingCommands()
                                            .eval(
                                                    UTF_8.encode(script.getScriptAsString()),
                                                    ReturnType.VALUE,
                                                    keys.size(),
                                                    arguments.get()))
                            .single()
                            .map(bytes -> JSON.readTree(UTF_8.decode(bytes).toString()))
                            .doOnNext(reply -> setClock(reply.path("now").asDouble() / 1000, start, ticker.now()));
                })
                .timeout(Ticker.duration(timeout));
    }

    /** The quickest round trip gives the best reading; the bar is lowered a little each time, to follow drift. */
    private synchronized void setClock(double redisTime, double start, double end) {
        double reading = redisTime - (start + end) / 2;
        bestTrip += 1e-5;
        if (end - start <= bestTrip || !(Math.abs(reading - offset) < CLOCK_JUMP_SECONDS + end - start)) {
            bestTrip = end - start;
            offset = reading;
        }
    }

    private void down(Throwable cause) {
        up = false;
        if (!warned) {
            warned = true;
            LOG.warn(
                    "Redis does not answer ({}); calls go on with 1/{} of each budget",
                    NestedExceptionUtils.getMostSpecificCause(cause).getClass().getSimpleName(),
                    Math.max(2, instances()));
        }
    }

    void open() {
        closed = false;
    }

    void close() {
        closed = true;
        up = false;
        ReactiveRedisConnection open = connection;
        if (open != null) {
            connection = null;
            open.closeLater().onErrorComplete().subscribe();
        }
    }
}
