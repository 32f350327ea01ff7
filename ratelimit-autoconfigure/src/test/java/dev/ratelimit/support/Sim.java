package dev.ratelimit.support;

import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.internal.budget.BudgetStore;
import dev.ratelimit.testkit.BareEnforcer;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.Executor;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.DoubleSupplier;
import java.util.function.Function;
import java.util.stream.Stream;

/** The limiter, a provider and a network, all on a virtual clock. The provider {@code p} is at {@link #BASE}. */
public final class Sim {

    public static final String BASE = "http://provider.test";

    public final VirtualTicker time = new VirtualTicker();
    public final Random random;
    public final Limiter limiter;
    public final List<SimCall> calls = new ArrayList<>();
    public final Map<String, BareEnforcer> enforcers = new HashMap<>();
    public Function<SimCall, SimCall.Answer> provider = call -> SimCall.Answer.ok(call.latency);
    /** In place of {@code provider}, for a server that does not know in advance when it will answer. */
    public BiConsumer<SimCall, SimCall.Reply> queueing;

    public DoubleSupplier oneWay = () -> 0.02;
    /** Connects, writes and reads for the client. Without one, a request leaves at once and the client does not show it. */
    public Executor eventLoop;

    public double connectSeconds;

    /** The share of each prompt that the provider really charges. */
    public double charged = 1;

    /** The calls that a cold scope sends at once. */
    public static final int COLD_BURST = 32;

    public int refused;
    /** Refusals after the first five seconds, which are the cold start. */
    public int refusedLater;

    int open;
    private final String[] settings;

    public Sim(String... settings) {
        this(1, settings);
    }

    public Sim(long seed, String... settings) {
        this.settings = Stream.concat(Stream.of("providers.p.base-url=" + BASE), Stream.of(settings))
                .toArray(String[]::new);
        random = new Random(seed);
        limiter = instance();
    }

    /** Another instance of the application, which shares nothing but the provider. */
    public Limiter instance() {
        return new Limiter(time, BudgetStore.MEMORY, random::nextDouble, settings);
    }

    /** Enforces a quota for each key and model. */
    public Sim enforce(Dialect dialect, Quota quota) {
        provider = call -> answer(call, dialect, quota);
        return this;
    }

    public SimCall.Answer answer(SimCall call, Dialect dialect, Quota quota) {
        String key = call.account != null
                ? call.account
                : call.reroute() == null
                        ? call.headers.get("Authorization") + call.model
                        : call.reroute().uri().getHost();
        long input = Math.round(call.tokens * charged);
        BareEnforcer.Ruling ruling = enforcers
                .computeIfAbsent(
                        key,
                        name -> new BareEnforcer(dialect, quota, VirtualTicker.START.getEpochSecond() + call.startedAt))
                .admit(ask(call), time.epochSeconds());
        Map<String, String> headers = new HashMap<>(ruling.headers());

        headers.put("content-type", "application/json");
        if (ruling.refusal() != null) {
            refused++;
            refusedLater += time.now() > 5 ? 1 : 0;
            return SimCall.Answer.of(new Fault(429, headers, ruling.refusal()));
        }
        call.accepted++;
        return new SimCall.Answer(
                new Fault(
                        200,
                        headers,
                        "{\"usage\":{\"input_tokens\":" + input + ",\"output_tokens\":" + call.output + "}}"),
                call.latency,
                null);
    }

    public BareEnforcer.Ask ask(SimCall call) {
        return new BareEnforcer.Ask(Math.round(call.tokens * charged), call.outputCap, call.output, call.latency);
    }

    /** Answers the next requests with these, and later ones as before. */
    public Sim script(Fault... faults) {
        Queue<Fault> script = new ArrayDeque<>(List.of(faults));
        Function<SimCall, SimCall.Answer> then = provider;
        provider = call -> script.isEmpty() ? then.apply(call) : SimCall.Answer.of(script.remove());
        return this;
    }

    /** So many different calls are refused in a row, and their callers leave. */
    public Sim refusing(int count, Fault fault) {
        Function<SimCall, SimCall.Answer> then = provider;
        always(fault);
        for (int i = 0; i < count; i++) {
            SimCall call = call().start();
            time.runWhile(() -> call.status == 0 && call.endings == 0, time.now() + 60);
            call.cancel();
            calls.remove(call);
        }
        provider = then;
        return this;
    }

    public Sim always(Fault fault) {
        provider = call -> SimCall.Answer.of(fault);
        return this;
    }

    public SimCall call() {
        return new SimCall(this);
    }

    public List<SimCall> batch(int count, Consumer<SimCall> each) {
        return Stream.generate(() -> call().set(each).start()).limit(count).toList();
    }

    /** Runs until every call has ended, or for two days. */
    public Sim finish() {
        time.runWhile(() -> open > 0, time.now() + 2 * 86_400);
        return this;
    }

    public boolean isIdle() {
        return open == 0;
    }

    public SimCall one() {
        SimCall call = call().start();
        finish();
        return call;
    }

    public double between(double low, double high) {
        return low * Math.pow(high / low, random.nextDouble());
    }

    public long lost() {
        return calls.stream().filter(call -> !call.succeeded()).count();
    }

    public double end() {
        return calls.stream().mapToDouble(call -> call.endedAt).max().orElse(0);
    }

    /** When these calls end for a client that sees the provider's state, and sends each in order once it fits. */
    public double ideal(Quota quota) {
        BareEnforcer enforcer = new BareEnforcer(Dialect.SILENT, quota, VirtualTicker.START.getEpochSecond());
        double now = 0;
        double end = 0;
        for (SimCall call : calls) {
            now = Math.max(now, call.startedAt);
            while (!enforcer.fits(ask(call), VirtualTicker.START.getEpochSecond() + now)) {
                now += 0.002;
            }
            enforcer.take(ask(call));
            end = Math.max(end, now + call.latency + 0.04);
        }
        return end;
    }
}
