package dev.ratelimit.internal.learning;

import dev.ratelimit.autoconfigure.Limiter;
import dev.ratelimit.support.Sim;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.support.VirtualTicker;
import dev.ratelimit.testkit.BareEnforcer;
import dev.ratelimit.testkit.Dialect;
import dev.ratelimit.testkit.Fault;
import dev.ratelimit.testkit.Quota;
import dev.ratelimit.testkit.Rule;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.DoubleFunction;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** One drawn job on the virtual clock: a provider, what befalls it, and the traffic. */
final class Job {

    /** A batch that keeps so many calls open, or, with a width of 0, calls that come at their own times. */
    private record Load(List<SimCall> calls, int width, double[] at) {}

    /** {@code refusedShare} leaves out refusals that no client could have avoided, and those of the cold burst. */
    record Result(long lost, double overIdeal, double refusedShare, double waitP95) {}

    private static final double COLD_SECONDS = 3;

    final Random random;
    private final long seed;
    private final List<Load> loads = new ArrayList<>();
    private final Set<SimCall> timed = new HashSet<>();
    private final double roundTrip;
    private final double start;
    private Sim sim;
    private Dialect dialect;
    private Quota quota;
    private double[] latency = {0.3, 1.5};
    private double secondsPerToken;
    private int instances = 1;
    private DoubleFunction<Quota> changing;
    private BiFunction<SimCall, Double, Fault> mishap = (call, time) -> null;
    private double[] down = {0, 0};
    private double timedFrom;
    private double busySeconds;
    private double lagSeconds;
    private UnaryOperator<SimCall.Answer> rewrite = answer -> answer;
    int mayLose;

    Job(long seed) {
        this.seed = seed;
        this.random = new Random(new SplittableRandom(seed).nextLong());
        this.roundTrip = any(0.02, 0.12);
        this.start = any(0, 60);
    }

    double any(double low, double high) {
        return low + (high - low) * random.nextDouble();
    }

    int whole(double low, double high) {
        return (int) Math.round(any(low, high));
    }

    static double mean(double low, double high) {
        return (high - low) / Math.log(high / low);
    }

    Job provider(String type, Dialect speaks, Quota enforced) {
        sim = new Sim(seed, "providers.p.type=" + type);
        dialect = speaks;
        quota = enforced;
        return this;
    }

    Job latency(double from, double to) {
        latency = new double[] {from, to};
        return this;
    }

    Job perToken(double seconds) {
        secondsPerToken = seconds;
        return this;
    }

    Job instances(int count) {
        instances = count;
        return this;
    }

    /** The quota at each second of the job. It must give the same object while nothing changes. */
    Job changing(DoubleFunction<Quota> overTime) {
        changing = overTime;
        return this;
    }

    Job mishap(BiFunction<SimCall, Double, Fault> answer) {
        mishap = answer;
        return this;
    }

    /** The provider's limits are refused with this answer, and not in its dialect's words. */
    Job refusingWith(Fault fault) {
        rewrite = answer -> answer.response().status() == 429 ? SimCall.Answer.of(fault) : answer;
        return this;
    }

    /** A gateway states its one limit in the IETF's fields, with the window's end in whole seconds. A sliding one ends when its oldest request leaves. */
    Job gateway(Rule rule) {
        provider("auto", Dialect.OPENAI, Quota.unlimited().with(rule));
        long window = rule.window().toSeconds();
        Queue<Double> leaving = new ArrayDeque<>();
        rewrite = answer -> {
            double now = sim.time.epochSeconds();
            if (answer.response().status() == 200) {
                leaving.add(now + window);
            }
            leaving.removeIf(time -> time <= now);
            double reset =
                    rule.refill() == Rule.Refill.SLIDING_WINDOW ? leaving.element() - now : window - now % window;
            Map<String, String> headers = new HashMap<>(answer.response().headers());
            headers.put("ratelimit-remaining", headers.get("x-ratelimit-remaining-requests"));
            headers.put("ratelimit-limit", headers.get("x-ratelimit-limit-requests"));
            headers.put("ratelimit-policy", headers.get("ratelimit-limit") + ";w=" + window);
            headers.put("ratelimit-reset", "" + (long) Math.ceil(reset));
            headers.keySet().removeIf(name -> name.startsWith("x-"));
            return new SimCall.Answer(
                    new Fault(
                            answer.response().status(),
                            headers,
                            answer.response().body()),
                    answer.seconds(),
                    null);
        };
        return this;
    }

    Job once(double at, Fault fault) {
        AtomicBoolean done = new AtomicBoolean();
        return mishap((call, time) -> time >= at && !done.getAndSet(true) ? fault : null);
    }

    /** Nobody can get anything through between these times. */
    Job down(double from, double to, Fault fault) {
        down = new double[] {from, to};
        return mishap((call, time) -> time >= from && time < to ? fault : null);
    }

    /** For the job's first seconds the application is short of CPU, and each step of its client takes up to {@code lag}. */
    Job busy(double seconds, double lag) {
        busySeconds = seconds;
        lagSeconds = lag;
        return this;
    }

    Job timedFrom(double time) {
        timedFrom = time;
        return this;
    }

    Consumer<SimCall> prompts(double from, double to) {
        return call -> call.tokens = (int) sim.between(from, to);
    }

    Consumer<SimCall> outputs(double from, double to, int cap) {
        return call -> {
            call.output = (int) sim.between(from, to);
            call.outputCap = cap;
        };
    }

    Job batch(double count, int width, Consumer<SimCall> each) {
        loads.add(new Load(calls((int) count, each), width, new double[(int) count]));
        return this;
    }

    Job arrivals(double[] at, Consumer<SimCall> each) {
        loads.add(new Load(calls(at.length, each), 0, at));
        timed.addAll(loads.get(loads.size() - 1).calls);
        return this;
    }

    double[] randomly(int count, double perSecond, double from) {
        return DoubleStream.iterate(from, time -> time - Math.log(random.nextDouble()) / perSecond)
                .limit(count)
                .toArray();
    }

    private List<SimCall> calls(int count, Consumer<SimCall> each) {
        return Stream.generate(() -> sim.call().set(call -> {
                    call.outputCap = 1000;
                    call.account = "main";
                    each.accept(call);
                    call.latency = sim.between(latency[0], latency[1]) + call.output * secondsPerToken;
                }))
                .limit(count)
                .toList();
    }

    Sim sim() {
        return sim;
    }

    /** Through the starter. */
    Result run() {
        List<Limiter> limiters = Stream.concat(Stream.of(sim.limiter), Stream.generate(sim::instance))
                .limit(instances)
                .toList();
        int[] refused = {0};
        int[] coldRefused = {0};
        sim.oneWay = () -> roundTrip / 2 + 0.005 * sim.random.nextDouble();
        if (busySeconds > 0) {
            sim.eventLoop = step -> sim.time.schedule(
                    sim.time.now() - start < busySeconds ? lagSeconds * sim.random.nextDouble() : 0, step);
        }
        sim.time.advance(start);
        sim.enforcers.put("main", enforcer());
        sim.provider = call -> {
            follow(sim.enforcers.get("main"), sim.time.now() - start);
            Fault fault = mishap.apply(call, sim.time.now() - start);
            SimCall.Answer answer = fault == null
                    ? sim.answer(call, dialect, quota)
                    : new SimCall.Answer(fault, fault.status() == 200 ? call.latency : 0, null);
            if (fault == null && answer.response().status() == 429) {
                boolean cold = sim.time.now() - start < COLD_SECONDS && ++coldRefused[0] <= Sim.COLD_BURST;
                refused[0] += cold ? 0 : 1;
            }
            return fault == null ? rewrite.apply(answer) : answer;
        };
        for (int i = 0; i < loads.size(); i++) {
            Limiter limiter = limiters.get(i % instances);
            drive(
                    loads.get(i),
                    sim.time,
                    (call, then) -> call.set(each -> each.then = then).start(limiter));
        }
        List<SimCall> all = loads.stream().flatMap(load -> load.calls.stream()).toList();
        sim.time.runWhile(() -> sim.calls.size() < all.size() || !sim.isIdle(), start + 3600);
        double[] waits = timed.stream()
                .filter(call -> call.startedAt - start >= timedFrom)
                .mapToDouble(call -> call.acceptedAt - call.startedAt)
                .sorted()
                .toArray();
        double end = all.stream()
                        .filter(SimCall::succeeded)
                        .mapToDouble(call -> call.endedAt)
                        .max()
                        .orElse(0)
                - start;
        return new Result(
                all.stream().filter(call -> !call.succeeded()).count(),
                end / ideal(),
                (double) refused[0] / all.size(),
                waits.length == 0 ? 0 : waits[(int) Math.ceil(waits.length * 0.95) - 1]);
    }

    private BareEnforcer enforcer() {
        current = quota;
        return new BareEnforcer(dialect, quota, VirtualTicker.START.getEpochSecond() + start);
    }

    private Quota current;

    private void follow(BareEnforcer enforcer, double time) {
        Quota next = changing == null ? current : changing.apply(time);
        if (next != current) {
            current = next;
            enforcer.change(next, epoch(time));
        }
    }

    private double epoch(double time) {
        return VirtualTicker.START.getEpochSecond() + start + time;
    }

    private static void drive(Load load, VirtualTicker time, BiConsumer<SimCall, Runnable> send) {
        Iterator<SimCall> rest = load.calls.iterator();
        Runnable[] next = new Runnable[1];
        next[0] = () -> {
            if (rest.hasNext()) {
                send.accept(rest.next(), load.width == 0 ? () -> {} : () -> time.schedule(0, next[0]));
            }
        };
        IntStream.range(0, load.width == 0 ? load.at.length : load.width)
                .forEach(i -> time.schedule(load.width == 0 ? load.at[i] : 0, next[0]));
    }

    /** When the job ends for a client that sees the provider's state, and sends each call in order once it fits. */
    private double ideal() {
        VirtualTicker time = new VirtualTicker();
        BareEnforcer enforcer = enforcer();
        double[] end = {0};
        for (Load load : loads) {
            Queue<Map.Entry<SimCall, Runnable>> line = new ArrayDeque<>();
            Runnable[] serve = new Runnable[1];
            serve[0] = () -> {
                follow(enforcer, time.now());
                while (!line.isEmpty()
                        && (time.now() < down[0] || time.now() >= down[1])
                        && enforcer.fits(sim.ask(line.element().getKey()), epoch(time.now()))) {
                    double seconds = line.element().getKey().latency + roundTrip;
                    enforcer.take(sim.ask(line.element().getKey()));
                    end[0] = Math.max(end[0], time.now() + seconds);
                    time.schedule(seconds, line.remove().getValue());
                }
                if (!line.isEmpty()) {
                    time.schedule(0.01, serve[0]);
                }
            };
            drive(load, time, (call, then) -> {
                line.add(Map.entry(call, then));
                if (line.size() == 1) {
                    serve[0].run();
                }
            });
        }
        time.runWhile(() -> true, 86_400);
        return end[0];
    }

    /** What a client with no limiter makes of the job. */
    record Peer(double overIdeal, int lost) {}

    /** A {@code patient} client retries for ever, after the hint or with backoff. A bare one never does. */
    Peer peer(boolean patient) {
        int[] lost = {0};
        VirtualTicker time = new VirtualTicker();
        BareEnforcer enforcer = enforcer();
        double[] end = {0};
        class Try {
            void send(SimCall call, Runnable then, int failures) {
                follow(enforcer, time.now());
                Fault fault = mishap.apply(call, time.now());
                BareEnforcer.Ruling ruling = fault == null
                        ? enforcer.admit(sim.ask(call), epoch(time.now()))
                        : new BareEnforcer.Ruling(fault.headers(), fault.status() == 200 ? null : "");
                String hint = ruling.headers().get("retry-after");
                if (ruling.refusal() == null) {
                    end[0] = Math.max(end[0], time.now() + call.latency + roundTrip);
                    time.schedule(call.latency + roundTrip, then);
                } else if (!patient) {
                    lost[0]++;
                    time.schedule(roundTrip, then);
                } else if (time.now() < 3600) {
                    time.schedule(
                            roundTrip
                                    + (hint != null
                                            ? Double.parseDouble(hint) + any(0, 0.5)
                                            : Math.min(30, Math.pow(2, failures)) * any(0.5, 1.5)),
                            () -> send(call, then, failures + 1));
                }
            }
        }
        loads.forEach(load -> drive(load, time, (call, then) -> new Try().send(call, then, 0)));
        time.runWhile(() -> true, 86_400);
        return new Peer(end[0] / ideal(), lost[0]);
    }
}
