package dev.ratelimit.internal.learning;

import static dev.ratelimit.testkit.Dialect.ANTHROPIC;
import static dev.ratelimit.testkit.Dialect.BEDROCK;
import static dev.ratelimit.testkit.Dialect.GEMINI;
import static dev.ratelimit.testkit.Dialect.MISTRAL;
import static dev.ratelimit.testkit.Dialect.OPENAI;
import static dev.ratelimit.testkit.Dialect.SILENT;
import static dev.ratelimit.testkit.Rule.Counts.ALL_REQUESTS;
import static dev.ratelimit.testkit.Rule.Counts.INPUT_TOKENS;
import static dev.ratelimit.testkit.Rule.Counts.OUTPUT_TOKENS;
import static dev.ratelimit.testkit.Rule.Counts.REQUESTS;
import static dev.ratelimit.testkit.Rule.Counts.RESERVED_TOKENS;
import static dev.ratelimit.testkit.Rule.Refill.BUCKET;
import static dev.ratelimit.testkit.Rule.Refill.CLOCK_WINDOW;
import static dev.ratelimit.testkit.Rule.Refill.SLIDING_WINDOW;
import static dev.ratelimit.testkit.Rule.Refill.WEIGHTED_WINDOW;

import dev.ratelimit.CallOptions;
import dev.ratelimit.Priority;
import dev.ratelimit.support.SimCall;
import dev.ratelimit.testkit.Quota;
import dev.ratelimit.testkit.Rule;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A kind of provider and traffic. Each draw is a job of one to a few minutes. */
@SuppressWarnings("UnnecessaryLambda") // The constants are combined with andThen.
record JobKind(String name, Consumer<Job> draw) {

    static final Consumer<SimCall> PLAIN = call -> {};
    static final Consumer<SimCall> STREAM = call -> call.stream = true;
    private static final Consumer<SimCall> CHAT = call -> call.with(CallOptions.of(Priority.INTERACTIVE));
    private static final Consumer<SimCall> BACKGROUND = call -> call.with(CallOptions.of(Priority.BACKGROUND));

    /** A job empties a full minute's allowance and goes on for a minute and a half. */
    private static final double MINUTES = 2.5;

    static List<JobKind> all() {
        return Stream.of(
                        stated(),
                        statedWindows(),
                        statedBesideOthers(),
                        hidden(),
                        TroubleKinds.misleading(),
                        TroubleKinds.badInputs(),
                        combined(),
                        busy(),
                        TroubleKinds.harmless())
                .flatMap(List::stream)
                .toList();
    }

    @Override
    public String toString() {
        return name;
    }

    Job job(long seed) {
        Job job = new Job(seed * 31 + name.hashCode());
        draw.accept(job);
        return job;
    }

    static Rule rule(Rule.Counts counts, Rule.Refill refill, double perMinute, int windowSeconds) {
        return Rule.of(counts, refill, Math.ceil(perMinute * windowSeconds / 60), Duration.ofSeconds(windowSeconds));
    }

    static Quota only(Rule rule) {
        return Quota.unlimited().with(rule);
    }

    static Rule shallow(Rule.Counts counts, double perMinute, double seconds) {
        return rule(counts, BUCKET, perMinute, 60)
                .holding(Math.max(1, Math.rint(perMinute * seconds / 60)))
                .hidden();
    }

    private static List<JobKind> stated() {
        return List.of(
                new JobKind("stated tokens", job -> {
                    int tokens = job.whole(1.5e5, 9e5);
                    double largest = job.any(1500, 9000);
                    job.provider("openai", OPENAI, Quota.perMinute(5000, tokens))
                            .latency(0.5, job.any(2, 12))
                            .batch(
                                    MINUTES * tokens / Job.mean(200, largest),
                                    job.whole(50, 300),
                                    job.prompts(200, largest));
                }),
                new JobKind("small tier", job -> {
                    int tokens = 10_000 * job.whole(2, 5);
                    double largest = job.any(1500, 4000);
                    job.provider("anthropic", ANTHROPIC, Quota.perMinute(50, tokens))
                            .latency(1, 5)
                            .batch(MINUTES * tokens / Job.mean(400, largest), 256, job.prompts(400, largest));
                }),
                new JobKind("nearly spent, slow answers", job -> {
                    int requests = job.whole(200, 500);
                    job.provider("openai", OPENAI, Quota.perMinute(requests, 0).withFilled(job.any(0.1, 0.5)))
                            .latency(5, 15)
                            .batch(1.8 * requests, 256, PLAIN);
                }),
                new JobKind("output tokens", job -> {
                    int output = job.whole(4e4, 16e4);
                    job.provider(
                                    "anthropic",
                                    ANTHROPIC,
                                    Quota.perMinute(4000, 2_000_000).with(rule(OUTPUT_TOKENS, BUCKET, output, 60)))
                            .latency(0.3, 0.6)
                            .perToken(0.012)
                            .batch(
                                    MINUTES * output / Job.mean(100, 900),
                                    job.whole(40, 130),
                                    job.outputs(100, 900, 8192).andThen(STREAM));
                }),
                new JobKind("small output tier, not streamed", job -> {
                    int output = 1000 * job.whole(4, 10);
                    job.provider(
                                    "anthropic",
                                    ANTHROPIC,
                                    Quota.perMinute(50, 50_000).with(rule(OUTPUT_TOKENS, BUCKET, output, 60)))
                            .latency(0.3, 0.6)
                            .perToken(0.015)
                            .batch(
                                    2 * MINUTES * output / Job.mean(200, 800),
                                    job.whole(4, 16),
                                    job.outputs(200, 800, 1024));
                }));
    }

    private static List<JobKind> statedWindows() {
        return List.of(
                new JobKind("stated clock minute", job -> {
                    int tokens = job.whole(1e5, 5e5);
                    job.provider(
                                    "mistral",
                                    MISTRAL,
                                    Quota.perMinute(1500, tokens).onClockMinute())
                            .latency(0.8, 4)
                            .batch(MINUTES * tokens / Job.mean(300, 3000), job.whole(40, 130), job.prompts(300, 3000));
                }),
                new JobKind("stated weighted minute", job -> {
                    int tokens = job.whole(1e5, 5e5);
                    job.provider("mistral", MISTRAL, only(rule(INPUT_TOKENS, WEIGHTED_WINDOW, tokens, 60)))
                            .latency(0.8, job.any(4, 12))
                            .batch(
                                    MINUTES * tokens / Job.mean(300, 3000),
                                    job.whole(60, 130),
                                    job.prompts(300, 3000).andThen(call -> call.output = 0));
                }),
                new JobKind("weighted window of a gateway", job -> {
                    int requests = job.whole(200, 600);
                    job.gateway(rule(REQUESTS, WEIGHTED_WINDOW, requests, 10 * job.whole(1, 3)))
                            .batch(2.0 * requests, job.whole(32, 96), PLAIN);
                }),
                new JobKind("short window of a gateway", job -> {
                    job.gateway(rule(REQUESTS, CLOCK_WINDOW, 20 * job.whole(30, 90), job.whole(2, 5)))
                            .latency(0.01, job.any(0.02, 0.5))
                            .batch(600, job.whole(32, 128), PLAIN);
                }),
                new JobKind("a few huge prompts", job -> {
                    int tokens = job.whole(1e5, 4e5);
                    AtomicInteger calls = new AtomicInteger();
                    int count = (int) (1.5 * tokens / Job.mean(100, 2000));
                    job.provider("openai", OPENAI, Quota.perMinute(5000, tokens))
                            .latency(2, 10)
                            .batch(
                                    count,
                                    64,
                                    job.prompts(100, 2000)
                                            .andThen(call -> call.tokens = calls.incrementAndGet() % (count / 4) == 0
                                                    ? tokens / 2
                                                    : call.tokens));
                }),
                new JobKind("stated sliding window", job -> {
                    int requests = job.whole(100, 400);
                    job.provider("auto", OPENAI, only(rule(REQUESTS, SLIDING_WINDOW, requests, 60)))
                            .batch(MINUTES * requests, job.whole(16, 64), PLAIN);
                }),
                new JobKind("stated window of unknown kind", job -> {
                    int requests = job.whole(100, 600);
                    job.provider("auto", OPENAI, only(rule(REQUESTS, CLOCK_WINDOW, requests, 10 * job.whole(1, 3))))
                            .batch(1.8 * requests, job.whole(16, 64), PLAIN);
                }));
    }

    private static List<JobKind> statedBesideOthers() {
        return List.of(
                new JobKind("models share a quota", job -> {
                    int tokens = job.whole(2e5, 6e5);
                    job.provider("anthropic", ANTHROPIC, Quota.perMinute(4000, tokens))
                            .latency(1, 6);
                    DoubleStream.of(0.55, 0.3, 0.15)
                            .forEach(share -> job.batch(
                                    share * MINUTES * tokens / Job.mean(400, 3000),
                                    48,
                                    job.prompts(400, 3000).andThen(call -> call.model = "m" + share)));
                }),
                new JobKind("keys share a quota", job -> {
                    int requests = job.whole(200, 500);
                    int keys = job.whole(3, 6);
                    job.provider("openai", OPENAI, Quota.perMinute(requests, 0)).latency(1, 4);
                    IntStream.range(0, keys)
                            .forEach(key -> job.batch(MINUTES * requests / keys, 32, call -> call.key("k" + key)));
                }),
                new JobKind("neighbour that comes and goes", job -> {
                    Quota alone = Quota.perMinute(job.whole(300, 700), 0);
                    Quota crowded = alone.withNeighbour(0.9);
                    double busy = job.any(8, 15);
                    double period = job.any(25, 35);
                    job.provider("openai", OPENAI, crowded)
                            .changing(time -> time % period < busy ? crowded : alone)
                            .latency(1, 5)
                            .batch(2.0 * alone.requestsPerMinute(), 128, PLAIN);
                }),
                new JobKind("neighbour on a window", job -> {
                    int requests = job.whole(200, 600);
                    job.provider(
                                    "mistral",
                                    MISTRAL,
                                    Quota.perMinute(requests, 0).onClockMinute().withNeighbour(job.any(0.2, 0.6)))
                            .batch(2.0 * requests, 64, PLAIN);
                }),
                new JobKind("instances that share nothing", job -> {
                    int requests = job.whole(1000, 4000);
                    job.provider("openai", OPENAI, Quota.perMinute(requests, 0).withFilled(0.03))
                            .instances(4);
                    DoubleStream.of(0.4, 0.1, 0.1, 0.1).forEach(share -> job.batch(share * requests, 256, PLAIN));
                }),
                new JobKind("chat beside a batch", job -> {
                    int tokens = job.whole(3e5, 8e5);
                    job.provider("openai", OPENAI, Quota.perMinute(5000, tokens))
                            .latency(1, 6)
                            .batch(
                                    2.1 * tokens / Job.mean(500, 4000),
                                    128,
                                    job.prompts(500, 4000).andThen(BACKGROUND))
                            .arrivals(
                                    job.randomly(30, 0.4, 10),
                                    job.prompts(1000, tokens / 40.0)
                                            .andThen(CHAT)
                                            .andThen(STREAM));
                }),
                new JobKind("chat beside a window", job -> {
                    int requests = job.whole(150, 400);
                    job.provider(
                                    "mistral",
                                    MISTRAL,
                                    Quota.perMinute(requests, 0).onClockMinute())
                            .batch(2.1 * requests, 64, BACKGROUND)
                            .arrivals(job.randomly(20, 0.2, 0), CHAT);
                }));
    }

    private static List<JobKind> hidden() {
        return List.of(
                new JobKind("ten-second slices", job -> {
                    int requests = job.whole(180, 600);
                    job.provider(
                                    "azure-openai",
                                    OPENAI,
                                    Quota.perMinute(requests, 0)
                                            .with(rule(REQUESTS, CLOCK_WINDOW, requests, 10)
                                                    .hidden()))
                            .latency(0.8, 4)
                            .batch(1.6 * requests, job.whole(64, 200), PLAIN);
                }),
                new JobKind("a second at a time", job -> {
                    int requests = job.whole(600, 3000);
                    job.provider(
                                    "anthropic",
                                    ANTHROPIC,
                                    Quota.perMinute(requests, 0).withBurstSeconds(1))
                            .batch(0.5 * requests, 256, PLAIN);
                }),
                new JobKind("named request quota", job -> {
                    int requests = job.whole(100, 400);
                    job.provider("gemini", GEMINI, Quota.perMinute(requests, 0).onClockMinute())
                            .latency(0.8, 4)
                            .batch(MINUTES * requests, job.whole(32, 128), PLAIN);
                }),
                new JobKind("named token quota", job -> {
                    int tokens = job.whole(2e5, 8e5);
                    job.provider("gemini", GEMINI, Quota.perMinute(0, tokens).onClockMinute())
                            .latency(0.8, 4)
                            .batch(MINUTES * tokens / Job.mean(500, 8000), job.whole(32, 128), job.prompts(500, 8000));
                }),
                new JobKind("reserved tokens", job -> {
                    int tokens = job.whole(2e5, 6e5);
                    job.provider("bedrock", BEDROCK, only(rule(RESERVED_TOKENS, BUCKET, tokens, 60)))
                            .latency(0.4, 0.8)
                            .perToken(0.01)
                            .batch(
                                    MINUTES * tokens / (Job.mean(400, 3000) + 250),
                                    64,
                                    job.prompts(400, 3000).andThen(job.outputs(100, 500, job.whole(1024, 4096))));
                }),
                new JobKind("silent sliding window", job -> {
                    int requests = job.whole(200, 500);
                    job.provider("auto", SILENT, only(rule(REQUESTS, SLIDING_WINDOW, requests, job.whole(4, 32))))
                            .batch(1.8 * requests, job.whole(32, 128), PLAIN);
                }),
                new JobKind("silent clock window", job -> {
                    int requests = job.whole(200, 600);
                    job.provider(
                                    "auto",
                                    SILENT,
                                    only(rule(
                                            REQUESTS,
                                            CLOCK_WINDOW,
                                            requests,
                                            List.of(1, 10, 60).get(job.random.nextInt(3)))))
                            .batch(MINUTES * requests, job.whole(32, 128), PLAIN);
                }),
                new JobKind("silent weighted window", job -> {
                    int requests = job.whole(200, 600);
                    job.provider(
                                    "auto",
                                    SILENT,
                                    only(rule(REQUESTS, WEIGHTED_WINDOW, requests, job.random.nextBoolean() ? 10 : 60)))
                            .batch(MINUTES * requests, job.whole(32, 128), PLAIN);
                }),
                new JobKind("silent bucket", job -> {
                    int requests = job.whole(120, 600);
                    job.provider("auto", SILENT, only(shallow(REQUESTS, requests, 60 / job.any(2, 30))))
                            .latency(0.5, 5)
                            .batch(1.8 * requests, job.whole(64, 128), PLAIN);
                }),
                new JobKind("silent token bucket", job -> {
                    int tokens = job.whole(2e5, 8e5);
                    job.provider("auto", SILENT, only(shallow(INPUT_TOKENS, tokens, job.any(10, 60))))
                            .batch(MINUTES * tokens / Job.mean(200, 5000), 64, job.prompts(200, 5000));
                }),
                new JobKind("refusals count", job -> {
                    int requests = job.whole(240, 600);
                    job.provider("auto", SILENT, only(shallow(ALL_REQUESTS, requests, 10)))
                            .batch(1.6 * requests, job.whole(32, 128), PLAIN);
                }),
                new JobKind("one permit in many seconds", job -> {
                    int requests = job.whole(4, 10);
                    job.provider("auto", SILENT, only(shallow(REQUESTS, requests, 0)))
                            .batch(2.0 * requests, 64, PLAIN);
                }),
                new JobKind("silent slots", job -> {
                    int slots = job.whole(8, 40);
                    job.provider("auto", SILENT, Quota.unlimited().withConcurrent(slots))
                            .latency(2, 8)
                            .batch(20.0 * slots, 3 * slots, PLAIN);
                }));
    }

    private static List<JobKind> combined() {
        return List.of(
                new JobKind("shedding on a silent bucket", job -> {
                    int requests = job.whole(300, 900);
                    job.provider(
                                    "auto",
                                    SILENT,
                                    only(shallow(REQUESTS, requests, job.any(3, 20)))
                                            .withShedding(job.any(0.02, 0.08)))
                            .batch(2.0 * requests, 64, PLAIN);
                }),
                new JobKind("shedding on a stated bucket", job -> {
                    int requests = job.whole(300, 900);
                    job.provider("openai", OPENAI, Quota.perMinute(requests, 0).withShedding(job.any(0.02, 0.08)))
                            .batch(MINUTES * requests, 64, PLAIN);
                }),
                new JobKind("silent bucket that rises or falls", job -> {
                    int requests = job.whole(300, 600);
                    double factor = job.random.nextBoolean() ? job.any(2, 4) : job.any(0.3, 0.6);
                    Quota first = only(shallow(REQUESTS, requests, 5));
                    Quota then = only(shallow(REQUESTS, requests * factor, 5));
                    job.provider("auto", SILENT, first)
                            .changing(time -> time < 40 ? first : then)
                            .batch(requests * (0.7 + 2 * factor), 128, PLAIN);
                }),
                new JobKind("silent bucket and slots", job -> {
                    int requests = job.whole(300, 600);
                    job.provider(
                                    "auto",
                                    SILENT,
                                    only(shallow(REQUESTS, requests, 10)).withConcurrent(job.whole(15, 40)))
                            .latency(1, 6)
                            .batch(2.0 * requests, 96, PLAIN);
                }),
                new JobKind("instances on a silent bucket", job -> {
                    int requests = job.whole(600, 1500);
                    job.provider("auto", SILENT, only(shallow(REQUESTS, requests, job.any(3, 20))))
                            .instances(3);
                    IntStream.range(0, 3).forEach(instance -> job.batch(0.6 * requests, 64, PLAIN));
                }),
                new JobKind("chat beside a silent bucket", job -> {
                    int requests = job.whole(300, 600);
                    job.provider("auto", SILENT, only(shallow(REQUESTS, requests, 10)))
                            .batch(1.8 * requests, 64, BACKGROUND)
                            .arrivals(job.randomly(20, 0.25, 15), CHAT);
                }),
                new JobKind("chat beside a hidden window", job -> {
                    int requests = job.whole(150, 400);
                    job.provider("gemini", GEMINI, Quota.perMinute(requests, 0).onClockMinute())
                            .batch(4.0 * requests, job.whole(48, 96), BACKGROUND)
                            .arrivals(job.randomly(16, 0.2, 90), CHAT);
                }),
                new JobKind("neighbour on a silent bucket", job -> {
                    Quota alone = only(shallow(REQUESTS, job.whole(300, 700), 10));
                    Quota crowded = alone.withNeighbour(0.6);
                    double period = job.any(30, 50);
                    job.provider("auto", SILENT, alone)
                            .changing(time -> time % period > period / 2 ? crowded : alone)
                            .batch(900, 64, PLAIN);
                }),
                new JobKind("chat beside silent slots", job -> {
                    int slots = job.whole(16, 40);
                    job.provider("auto", SILENT, Quota.unlimited().withConcurrent(slots))
                            .latency(2, 8)
                            .batch(25.0 * slots, 3 * slots, BACKGROUND)
                            .arrivals(job.randomly(20, 0.25, 15), CHAT);
                }));
    }

    /** Some of the kinds above, in an application that is short of CPU when they start. */
    private static List<JobKind> busy() {
        Set<String> chosen = Set.of("stated sliding window", "named request quota", "silent bucket", "silent slots");
        return Stream.of(statedWindows(), hidden())
                .flatMap(List::stream)
                .filter(kind -> chosen.contains(kind.name))
                .map(kind -> new JobKind(
                        kind.name + ", busy client",
                        kind.draw.andThen(job -> job.busy(job.any(4, 12), job.any(0.3, 1.5)))))
                .toList();
    }
}
