package dev.ratelimit.internal.redis;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ratelimit.internal.admission.Ticker;
import io.lettuce.core.AbstractRedisClient;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisNoScriptException;
import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.api.async.RedisScriptingAsyncCommands;
import io.lettuce.core.cluster.RedisClusterClient;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.script.RedisScript;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * The connection: runs scripts within a timeout, keeps Redis's clock, and knows whether Redis can be relied on. It is
 * our own and not the application's, so that it can be replaced after a failure, and then finds the current master.
 */
final class Link {
    static final JsonMapper JSON = new JsonMapper();
    static final RedisScript<String> LEDGER = script("ledger.lua");
    static final RedisScript<String> USAGE = script("usage.lua");
    static final RedisScript<String> PAUSES = script("pauses.lua");
    private static final RedisScript<String> ROLL_CALL = script("roll-call.lua");
    private static final Logger LOG = LoggerFactory.getLogger(Link.class);

    /** A clock that differs by more than this is another server's, or has been set. */
    private static final double CLOCK_JUMP_SECONDS = 1;

    /** A server that is frozen takes a connection and never greets it. */
    private static final double CONNECT_SECONDS = 5;

    private record Connection(
            StatefulConnection<String, String> wire, RedisScriptingAsyncCommands<String, String> commands) {}

    final RedisSettings settings;
    final Ticker ticker;
    final String instance = UUID.randomUUID().toString().substring(0, 13);
    final LongAdder trips = new LongAdder();
    private final LettuceConnectionFactory factory;
    private final AtomicBoolean calling = new AtomicBoolean();
    private final AtomicReference<@Nullable Connection> connection = new AtomicReference<>();
    private volatile boolean up;
    private volatile boolean closed;
    private volatile boolean warned;
    private volatile int instances;

    /** Redis's time minus ours. */
    private volatile double offset = Double.NaN;

    private double bestTrip = Double.POSITIVE_INFINITY;

    Link(LettuceConnectionFactory factory, RedisSettings settings, Ticker ticker) {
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

    /** What every script is told. It ignores a request that reaches it after we have stopped waiting for the answer. */
    ObjectNode request() {
        return JSON.createObjectNode()
                .put("instance", instance)
                .put("leaseMs", Math.round(settings.lease() * 1000))
                .put("notAfter", Math.round((ticker.now() + offset + settings.timeout()) * 1000));
    }

    /** Counts this instance in, which is also the probe that ends an outage. Connecting blocks, so it runs apart. */
    Mono<Void> rollCall(double timeout) {
        if (!calling.compareAndSet(false, true)) {
            return Mono.empty();
        }
        return Mono.justOrEmpty(connection.get())
                .switchIfEmpty(Mono.fromCallable(this::connect)
                        .subscribeOn(Schedulers.boundedElastic())
                        .timeout(Ticker.duration(CONNECT_SECONDS)))
                .flatMap(open -> run(open, ROLL_CALL, List.of(settings.prefix() + ":v1:instances"), request(), timeout))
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

    private Connection connect() {
        AbstractRedisClient client = factory.getRequiredNativeClient();
        Connection opened;
        if (client instanceof RedisClusterClient cluster) {
            var wire = cluster.connect();
            opened = new Connection(wire, wire.async());
        } else {
            var wire = ((RedisClient) client).connect();
            opened = new Connection(wire, wire.async());
        }
        disconnect(connection.getAndSet(opened));
        return opened;
    }

    /** The answer is null if Redis gave none in time. */
    void exchange(
            RedisScript<String> script, List<String> keys, ObjectNode request, Consumer<@Nullable JsonNode> answer) {
        trips.increment();
        Mono.justOrEmpty(connection.get())
                .single()
                .flatMap(open -> run(open, script, keys, request, settings.timeout()))
                .subscribe(reply -> answer.accept(reply.has("late") ? null : reply), error -> {
                    down(error);
                    answer.accept(null);
                });
    }

    /** For news that no call waits for. It is empty if Redis gives no answer, which is not taken for an outage. */
    Mono<JsonNode> ask(RedisScript<String> script, String key, ObjectNode request) {
        return Mono.justOrEmpty(connection.get())
                .flatMap(open -> run(open, script, List.of(key), request, settings.timeout()))
                .onErrorComplete();
    }

    private Mono<JsonNode> run(
            Connection open, RedisScript<String> script, List<String> keys, ObjectNode request, double timeout) {
        return Mono.defer(() -> {
                    double start = ticker.now();
                    String[] names = keys.toArray(String[]::new);
                    String argument = JSON.writeValueAsString(request);
                    return Mono.fromCompletionStage(open.commands.<String>evalsha(
                                    script.getSha1(), ScriptOutputType.VALUE, names, argument))
                            .onErrorResume(
                                    RedisNoScriptException.class,
                                    unknown -> Mono.fromCompletionStage(open.commands.<String>eval(
                                            script.getScriptAsString(), ScriptOutputType.VALUE, names, argument)))
                            .single()
                            .map(JSON::readTree)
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
        if (!factory.isClusterAware()) {
            Connection failed = connection.getAndSet(null);
            // Answers that are on their way may still come.
            ticker.schedule(settings.timeout(), () -> disconnect(failed));
        } else if (factory.isRunning() && factory.getNativeClient() instanceof RedisClusterClient cluster) {
            // A replica may have taken over, which Lettuce does not look for by itself.
            cluster.refreshPartitionsAsync();
        }
        if (!warned) {
            warned = true;
            LOG.warn(
                    "Redis does not answer ({}); calls go on with 1/{} of each budget",
                    NestedExceptionUtils.getMostSpecificCause(cause).getClass().getSimpleName(),
                    Math.max(2, instances()));
        }
    }

    private static void disconnect(@Nullable Connection open) {
        if (open != null) {
            open.wire.closeAsync();
        }
    }

    void open() {
        closed = false;
    }

    void close() {
        closed = true;
        up = false;
        disconnect(connection.getAndSet(null));
    }
}
